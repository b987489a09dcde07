// How times and events read. Times are the browser's local ones.

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const clockTime = (time) => new Date(time).toLocaleTimeString("en-GB");
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function localDate(time) {
  const date = new Date(time);
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return parts.map((part) => String(part).padStart(2, "0")).join("-");
}

export const dateAndTime = (time) => `${localDate(time)} ${clockTime(time)}`;
export const recentTime = (time) => (localDate(time) === localDate(Date.now()) ? clockTime(time) : dateAndTime(time));

export function sizeOf(alarm) {
  const sides = (size) => size.map(Math.round).join(" × ");
  if (alarm.length_mm) return `${Math.round(alarm.length_mm)} mm long`;
  return alarm.size_mm ? `${sides(alarm.size_mm)} mm` : `${sides(alarm.size)} px`;
}

export function describe(event) {
  switch (event.type) {
    case "alarm":
      return { what: event.label, detail: `${sizeOf(event)} · score ${event.score.toFixed(2)}` };
    case "miss":
      return { what: event.label, detail: "reported as missed" };
    case "unchecked": {
      const span = `${clockTime(event.start)} to ${clockTime(event.end)}`;
      return { what: `${event.seconds.toFixed(1)} s unchecked`, detail: `belt may have passed unseen, ${span}` };
    }
    case "health":
      return { what: event.state, detail: event.reason };
    case "rollout":
      return { what: `rollout ${event.stage}`, detail: event.text };
    case "belt":
      return { what: "belt drawn", detail: "" };
    default:
      return { what: event.type, detail: event.by ? `by ${event.by}` : (event.text ?? "") };
  }
}
