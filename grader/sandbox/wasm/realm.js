// Runs first in each realm. It removes every way out of the realm, and adds the few browser APIs that Pyodide needs.
// It evaluates to a function that takes the host's services, and returns wrappers that are safe to expose in the realm.

(services) => {
  // These are allowlists, so whatever a later Deno adds is removed. Atomics could block without being detected as
  // sleep, and WebAssembly's streaming functions call into Deno.
  const ALLOWED_GLOBALS = `globalThis undefined NaN Infinity isFinite isNaN parseFloat parseInt Object Function Boolean Symbol
    Number BigInt String RegExp Date Math JSON Array Map Set WeakMap WeakSet WeakRef FinalizationRegistry Promise Proxy
    Reflect Error RangeError ReferenceError SyntaxError TypeError ArrayBuffer DataView Int8Array Int16Array Int32Array
    Uint8Array Uint8ClampedArray Uint16Array Uint32Array BigInt64Array BigUint64Array Float16Array Float32Array
    Float64Array EvalError URIError AggregateError WebAssembly`;
  const ALLOWED_WEBASSEMBLY_MEMBERS = "Instance Memory Table Global Tag Exception CompileError LinkError RuntimeError";

  function removeUnlistedProperties(object, names) {
    const allowedNames = new Set(names.split(/\s+/));
    for (const name of Object.getOwnPropertyNames(object)) {
      // `gc`, which can write a file, cannot be deleted.
      if (!allowedNames.has(name) && !Reflect.deleteProperty(object, name)) object[name] = undefined;
    }
  }

  // An error object of the host would lead to the host's global object, so it is replaced by one of this realm.
  const hideHostErrors = (service) => (first, second) => {
    try {
      return service(first, second);
    } catch {
      throw new Error("refused by the sandbox");
    }
  };
  const host = {};
  for (const name of Object.keys(services)) host[name] = hideHostErrors(services[name]);

  const { customSections } = WebAssembly.Module;
  removeUnlistedProperties(globalThis, ALLOWED_GLOBALS);
  removeUnlistedProperties(WebAssembly, ALLOWED_WEBASSEMBLY_MEMBERS);
  WebAssembly.Module = { customSections };

  // Stack traces are disabled, because Deno's own code would format them.
  Object.defineProperty(Error, "stackTraceLimit", { get: () => 0, set() {}, configurable: false });

  class TextDecoder {
    constructor(encoding = "utf-8") {
      this.decode = (bytes) => host.decode(ArrayBuffer.isView(bytes) ? bytes : new Uint8Array(bytes), encoding);
    }
  }

  class TextEncoder {
    encodeInto = (text, bytes) => ({ written: host.encode(text, bytes) });
  }

  Object.assign(globalThis, {
    window: globalThis,
    TextDecoder,
    TextEncoder,
    performance: { now: host.now },
    crypto: { getRandomValues: host.randomize },
    setTimeout() {},
    clearTimeout() {},
  });
  return host;
};
