// What this browser remembers. Its tabs share it.

const unsaved = {}; // for a browser that forbids storage

export function recall(name, otherwise) {
  try {
    return unsaved[name] ?? JSON.parse(localStorage.getItem(`marigraph.v1.${name}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`marigraph.v1.${name}`, JSON.stringify(value));
  } catch {
    unsaved[name] = value;
  }
}

export const inUtc = () => recall("zone", "utc") === "utc";

export function offerChoices(changed) {
  const [zone, theme] = ["zone", "theme"].map((id) => document.getElementById(id));
  const darkDevice = matchMedia("(prefers-color-scheme: dark)");
  const show = () => {
    const chosen = recall("theme", "auto");
    document.documentElement.dataset.theme = chosen === "auto" ? (darkDevice.matches ? "dark" : "light") : chosen;
    theme.textContent = `Theme: ${chosen}`;
    zone.textContent = inUtc() ? "Time: UTC" : "Time: local";
  };
  const choose = (name, value) => {
    if (name) remember(name, value);
    show();
    changed();
  };
  zone.onclick = () => choose("zone", inUtc() ? "local" : "utc");
  theme.onclick = () => choose("theme", { auto: "dark", dark: "light" }[recall("theme", "auto")] ?? "auto");
  darkDevice.onchange = () => choose();
  show();
}
