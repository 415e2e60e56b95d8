// DOM helpers. Strings always become text nodes: the site parses nothing as HTML after it is published.

export const byId = (id) => document.getElementById(id);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** For example, `createElement("p.note", "text")`. Arrays in `children` are flattened, and falsy values are omitted. */
export function createElement(selector, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const attributes = classNames.length ? { class: classNames.join(" ") } : {};
  return populateElement(document.createElement(tag), attributes, children);
}

export function createSvgElement(tag, attributes, ...children) {
  return populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}
