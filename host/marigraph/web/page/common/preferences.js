// What this browser remembers: the time zone, the theme and the operator's name. Its tabs share them.

const KEY_PREFIX = "marigraph.v1.";
const NEXT_THEME = { auto: "dark", dark: "light", light: "auto" };

const unsaved = {}; // This stands in for local storage in a browser that forbids it.
let isUtc = loadPreference("zone", "utc") === "utc";

export function loadPreference(name, defaultValue) {
  try {
    return unsaved[name] ?? JSON.parse(localStorage.getItem(KEY_PREFIX + name)) ?? defaultValue;
  } catch {
    return defaultValue;
  }
}

export function savePreference(name, value) {
  try {
    localStorage.setItem(KEY_PREFIX + name, JSON.stringify(value));
  } catch {
    unsaved[name] = value;
  }
}

export function usesUtc() {
  return isUtc;
}

/** Connect the header's buttons. `onChange` is called when the zone or the colours have changed. */
export function setUpPreferences(onChange) {
  const zoneButton = document.getElementById("zone");
  const themeButton = document.getElementById("theme");
  const deviceIsDark = matchMedia("(prefers-color-scheme: dark)");

  function apply() {
    const theme = loadPreference("theme", "auto");
    const deviceTheme = deviceIsDark.matches ? "dark" : "light";
    document.documentElement.dataset.theme = theme === "auto" ? deviceTheme : theme;
    themeButton.textContent = `Theme: ${theme}`;
    zoneButton.textContent = isUtc ? "Time: UTC" : "Time: local";
  }

  function applyChange() {
    apply();
    onChange();
  }

  zoneButton.onclick = () => {
    isUtc = !isUtc;
    savePreference("zone", isUtc ? "utc" : "local");
    applyChange();
  };
  themeButton.onclick = () => {
    savePreference("theme", NEXT_THEME[loadPreference("theme", "auto")] ?? "auto");
    applyChange();
  };
  deviceIsDark.onchange = applyChange;
  apply();
}
