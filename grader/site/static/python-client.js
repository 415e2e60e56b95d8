// The page's side of worker.js: keeps a worker with Python loaded, and restarts it when a call times out.

// A worker created from a blob URL inherits the page's Content-Security-Policy. One created from a file does not.
const workerSource = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
const workerUrl = URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));
let image; // What the first worker created for starting later ones. See worker-startup.js.

export class PythonClient {
  #worker;
  #isReady = false;
  /**
   * The current job: { request, resolve, skippedStatements, transcript, answerKey, isSent, call }.
   * `call` is the "call_started" message of the call in progress, with any `retrySkippedStatements` and `loopBlocks`.
   */
  #job;
  #timeoutId;
  #onStateChange;

  /** `onStateChange` is called with the state ("loading", "ready" or "failed") and a label for it. */
  constructor(onStateChange) {
    this.#onStateChange = onStateChange;
    this.#restartWorker();
  }

  /**
   * Sends `request` with the answer key of `problemId`. Resolves to { kind, transcript, response, call, message }.
   * `kind` is "done", "timeout", "stopped", "crashed" or "failed", and only "done" has a `response`.
   */
  runJob(problemId, request) {
    if (!this.#worker) this.#restartWorker();
    return new Promise((resolve) => {
      const job = { request, resolve, skippedStatements: [], transcript: [] };
      this.#job = job;
      fetchAnswerKey(problemId).then(
        (answerKey) => {
          job.answerKey = answerKey;
          if (this.#job === job) this.#sendJobIfReady();
        },
        ({ message }) => {
          if (this.#job === job) this.#resolveJob({ kind: "failed", message });
        },
      );
    });
  }

  /** Resolves the current job, if any, with `kind`, and restarts the worker if it was running the job. */
  stopJob(kind = "stopped") {
    const wasRunning = this.#job?.isSent;
    this.#resolveJob({ kind, call: this.#job?.call });
    if (wasRunning) this.#restartWorker();
  }

  /** Like `stopJob`, but leaves the restart to the next job, which may never come. */
  cancelJob() {
    if (this.#job?.isSent) this.#terminateWorker();
    this.#resolveJob({ kind: "stopped" });
  }

  /** Stops the job, unless a top-level statement timed out: then the job is retried without that statement. */
  #handleTimeout() {
    const skippedStatements = this.#job?.call?.retrySkippedStatements;
    if (!skippedStatements) {
      this.stopJob("timeout");
      return;
    }
    Object.assign(this.#job, { skippedStatements, isSent: false, call: undefined });
    this.#restartWorker();
  }

  #restartWorker() {
    this.#terminateWorker();
    this.#worker = new Worker(workerUrl, { type: "module" });
    this.#worker.onmessage = ({ data }) => this.#handleMessage(data);
    this.#worker.onerror = ({ message }) => this.#handleError(message ?? "A file of the site could not be loaded.");
    this.#worker.postMessage({ image });
    this.#onStateChange("loading", "Loading Python…");
  }

  #terminateWorker() {
    if (this.#worker) {
      this.#worker.onmessage = null;
      this.#worker.onerror = null;
      this.#worker.terminate();
    }
    this.#worker = undefined;
    this.#isReady = false;
  }

  #sendJobIfReady() {
    const job = this.#job;
    if (!this.#isReady || !job?.answerKey) return;
    job.isSent = true;
    this.#worker.postMessage({ ...job.request, answer_key: job.answerKey, skipped_statements: job.skippedStatements });
  }

  #handleMessage(message) {
    const job = this.#job;
    switch (message.kind) {
      case "ready":
        image ??= message.image;
        this.#isReady = true;
        this.#onStateChange("ready", message.versions);
        this.#sendJobIfReady();
        break;
      case "call_started":
        job.call = message;
        job.transcript = [];
        this.#timeoutId = setTimeout(() => this.#handleTimeout(), message.timeout_seconds * 1000);
        break;
      case "load_step":
        if (job?.call) job.call.retrySkippedStatements = message.skipped_statements;
        break;
      case "loop":
        if (job?.call) job.call.loopBlocks = message.blocks;
        break;
      case "output":
      case "value":
        if (job?.call) job.transcript.push(message);
        break;
      case "call_finished":
        job.call = undefined;
        clearTimeout(this.#timeoutId);
        break;
      case "done":
        this.#resolveJob({ kind: "done", response: message.response });
        if (message.isOverHeapLimit) this.#restartWorker();
        break;
      default:
        this.#handleError(message.message);
    }
  }

  /** An error during a call is a crash of the learner's code. Any other is a failure of the site. */
  #handleError(message) {
    const call = this.#job?.call;
    this.#resolveJob({ kind: call ? "crashed" : "failed", call, message });
    if (this.#isReady) {
      this.#restartWorker();
    } else {
      this.#terminateWorker();
      this.#onStateChange("failed", "Python did not load. Run tries again.");
    }
  }

  #resolveJob(jobResult) {
    clearTimeout(this.#timeoutId);
    this.#job?.resolve({ ...jobResult, transcript: this.#job.transcript });
    this.#job = undefined;
  }
}

const answerKeyCache = new Map();

/** Resolves to the answer key of `problemId`, as JSON text. */
async function fetchAnswerKey(problemId) {
  if (!answerKeyCache.has(problemId)) {
    const response = await fetch(`${encodeURIComponent(problemId)}.key.json`, { cache: "no-cache" });
    if (!response.ok) throw new Error(`${response.url} gave status ${response.status}.`);
    answerKeyCache.set(problemId, await response.text());
  }
  return answerKeyCache.get(problemId);
}
