// Keeps the figures current, unless that would take the focus or a selection away.

import { fragment } from "./api.js";

const main = document.getElementById("main");
const inUse = () => main.contains(document.activeElement) || !getSelection().isCollapsed;

setInterval(async () => {
  if (document.hidden || inUse()) return;
  const page = await fragment("/overview").catch(() => null);
  if (page?.getElementById("banners")) main.replaceChildren(...page.getElementById("main").childNodes);
  else if (page) location.reload(); // it is the sign-in page
}, 10000);
