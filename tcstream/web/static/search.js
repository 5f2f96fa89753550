// Appends older results. A hard search comes in short pages, which are followed until a screenful is there.

import { fragment, say } from "./api.js";

const results = document.getElementById("results");
const further = document.getElementById("further");
let loading = false;

async function showOlder(wanted) {
  if (loading) return;
  loading = true;
  try {
    for (let link; (link = further.querySelector("a")) && results.children.length < wanted; ) {
      const page = await fragment(link.href);
      results.append(...page.getElementById("results").children);
      further.replaceChildren(...page.getElementById("further").childNodes);
    }
  } catch (error) {
    say(`The search stopped: ${error.message}`, true);
  }
  loading = false;
}

further.addEventListener("click", async (event) => {
  if (!event.target.matches("a")) return;
  event.preventDefault();
  const shown = results.children.length;
  await showOlder(shown + 25);
  results.children[shown]?.querySelector("a").focus();
});

document.getElementById("tick-all").addEventListener("change", (event) => {
  for (const box of results.querySelectorAll("input")) box.checked = event.target.checked;
});

if (further.querySelector("[data-short]")) showOlder(25);
