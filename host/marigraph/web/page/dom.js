// Building elements, and bringing them up to date in place. Strings only ever become text.

const SVG_TAGS = new Set(["svg", "path", "circle"]);

/** h("p.note", {title: "…"}, "text", child). The attributes may be left out; null and false are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (isGiven(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter(isGiven));
  return node;
}

/** Give `parent` these children, changing only what differs, so that focus and selections survive. */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const key = parent.contains(focused) && focused.dataset.key;
  patchChildren(parent, h("div", ...children));
  if (key && document.activeElement.dataset.key !== key) {
    parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
}

export function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((heading) => h("th", { scope: "col" }, heading)),
  );
  return h(
    "table",
    h("thead", head),
    h(
      "tbody",
      rows.map((cells) =>
        h(
          "tr",
          cells.map((cell) => h("td", cell)),
        ),
      ),
    ),
  );
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

function isGiven(value) {
  return value != null && value !== false && value !== "";
}

function patchChildren(parent, wanted) {
  const fresh = [...wanted.childNodes];
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
  fresh.forEach((node, i) => (parent.childNodes[i] ? patch(parent.childNodes[i], node) : parent.append(node)));
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) return void (old.data !== fresh.data && (old.data = fresh.data));
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  patchChildren(old, fresh);
}
