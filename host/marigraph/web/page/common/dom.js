// Builds elements, and updates them in place. A string only ever becomes text, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "g", "path", "circle", "line", "rect", "text", "title"]);

/**
 * Create an element, as in `element("p.note", {title: "…"}, "text", child)`.
 *
 * The selector is a tag with any classes. The attributes may be left out. Lists of children are flattened, and a child
 * or attribute that is null, undefined, false or empty is skipped.
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      node[name] = value;
    } else if (isPresent(value)) {
      node.setAttribute(name, value);
    }
  }
  node.append(...children.flat(Infinity).filter(isPresent));
  return node;
}

/**
 * Give `parent` these children, changing only what differs, so that text selections survive.
 *
 * If the focused element has a `data-key`, the focus follows that key to wherever it now is.
 */
export function render(parent, ...children) {
  const focusedKey = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren(parent, element("div", ...children));
  if (focusedKey && document.activeElement.dataset.key !== focusedKey) {
    focusByKey(parent, focusedKey);
  }
}

export function focusByKey(parent, key) {
  parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function tableHead(headings) {
  const cells = headings.map((heading) => element("th", { scope: "col" }, heading));
  return element("thead", element("tr", cells));
}

/** Create a table. Each of `rows` is a list of the contents of its cells. */
export function table(headings, rows) {
  const cell = (content) => element("td", content);
  const body = rows.map((contents) => element("tr", contents.map(cell)));
  return element("table", tableHead(headings), element("tbody", body));
}

/** Create a description list from pairs of a name and a value. Pairs with no value are left out. */
export function factList(pairs) {
  const items = pairs
    .filter(([, value]) => value)
    .map(([name, value]) => element("div", element("dt", name), element("dd", value)));
  return element("dl.facts", items);
}

export function card(title, ...content) {
  return element("section.card", element("h2", title), ...content);
}

export function caption(...content) {
  return element("p.caption", ...content);
}

/** Create a box of limited height that can be scrolled by keyboard too. */
export function scrollBox(label, content) {
  return element("div.scrolling", { tabindex: 0, role: "group", "aria-label": label }, content);
}

function isPresent(value) {
  return value != null && value !== false && value !== "";
}

function patchChildren(parent, template) {
  const wanted = [...template.childNodes];
  while (parent.childNodes.length > wanted.length) {
    parent.lastChild.remove();
  }
  wanted.forEach((node, index) => {
    if (parent.childNodes[index]) {
      patch(parent.childNodes[index], node);
    } else {
      parent.append(node);
    }
  });
}

function patch(node, wanted) {
  if (node.nodeName !== wanted.nodeName) {
    node.replaceWith(wanted);
    return;
  }
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) {
      node.data = wanted.data;
    }
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) {
      node.removeAttribute(name);
    }
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) {
      node.setAttribute(name, value);
    }
  }
  node.onclick = wanted.onclick;
  patchChildren(node, wanted);
}
