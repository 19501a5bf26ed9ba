// The style sheet's colours and font, for drawing on a canvas.

const FONT_SIZE_PX = 12;

/** Return the value of a CSS custom property, such as "level" for `--level`. */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function canvasFont({ scale = 1, weight = 400 } = {}) {
  return `${weight} ${FONT_SIZE_PX * scale}px ${themeValue("font")}`;
}
