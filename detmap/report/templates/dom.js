// Elements and figures. Text is only ever set as text.
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const wholeNumbers = new Intl.NumberFormat("en");
const count = (value) => wholeNumbers.format(value);
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const figure = (value) => (Number.isFinite(value) ? value.toFixed(3) : "-");

function filled(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const element = (tag, ...rest) => filled(document.createElement(tag), ...rest);
const shape = (tag, ...rest) => filled(document.createElementNS(byId("stage").namespaceURI, tag), ...rest);
const link = (onclick, ...children) => element("button", { type: "button", class: "link", onclick }, ...children);
const isolated = (text) => element("bdi", {}, text);
