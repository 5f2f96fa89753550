// The list of teams: the model's ranking first, then the rest by name. Typing narrows it.

const find = document.getElementById("find");
const list = document.getElementById("choices");
const byName = [...list.children];
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const names = new Map(byName.map((row) => [row, plain(row.dataset.team)]));
const abouts = new Map(byName.map((row) => [row, plain(row.title)]));

let order = byName;
let active = -1;

export function rank(ranking, { reorder }) {
  const shares = new Map(ranking.map(({ team, confidence }) => [team, confidence]));
  for (const row of byName) {
    const share = shares.get(row.dataset.team);
    const percent = Math.min(99, Math.round(share * 100));
    row.querySelector(".share").textContent = share === undefined ? "" : `${percent || "<1"}%`;
    row.style.setProperty("--share", share ?? 0);
  }
  if (!reorder) return;
  const share = (row) => shares.get(row.dataset.team) ?? -1;
  order = byName.toSorted((a, b) => share(b) - share(a));
  narrow();
}

export const numbered = (digit) => list.children[digit - 1]?.dataset.team;
export const highlighted = () => list.children[active]?.dataset.team;

export function move(step) {
  find.focus();
  highlight(Math.max(0, Math.min(list.children.length - 1, active + step)));
}

export function narrow() {
  const typed = plain(find.value).trim();
  const has = (text) => typed.split(/\s+/).every((word) => text.includes(word));
  const tests = [
    (row) => names.get(row) === typed,
    (row) => names.get(row).startsWith(typed),
    (row) => has(names.get(row)),
    (row) => has(`${names.get(row)} ${abouts.get(row)}`),
  ];
  const rows = [...new Set(tests.flatMap((test) => order.filter(test)))];
  list.replaceChildren(...rows);
  list.scrollTop = 0;
  document.getElementById("no-team").hidden = rows.length > 0;
  highlight(typed ? 0 : -1);
}

function highlight(index) {
  active = index;
  const chosen = list.children[index];
  [...list.children].forEach((row, place) => {
    row.ariaSelected = row === chosen;
    const digit = !find.value && place < 9 ? place + 1 : ""; // after a letter, digits are part of a name
    row.querySelector("kbd").textContent = row === chosen ? "↵" : digit;
  });
  find.setAttribute("aria-activedescendant", chosen?.id ?? "");
  chosen?.scrollIntoView({ block: "nearest" });
}

find.addEventListener("input", narrow);
