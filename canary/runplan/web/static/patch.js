// Changes what is on the page as little as it can, so that focus, a selection and an open <details> survive news.

// Gives `element` the children of `model`. A child is kept if the model has one of its kind, and the same `data-key`.
export function patch(element, model) {
  const unused = new Map();
  for (const child of element.childNodes) {
    if (!unused.has(kindOf(child))) unused.set(kindOf(child), []);
    unused.get(kindOf(child)).push(child);
  }
  const children = [...model.childNodes].map((wanted) => {
    const kept = unused.get(kindOf(wanted))?.shift();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  let next = element.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
}

const kindOf = (node) => `${node.nodeName} ${node.classList?.[0]} ${node.dataset?.key}`;

function update(node, model) {
  if (node instanceof Text) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name); // The reader opens a <details>.
  }
  for (const { name, value } of model.attributes) {
    if (name === "style") node.style.cssText = value; // The security policy forbids setting it as an attribute.
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  patch(node, model);
}
