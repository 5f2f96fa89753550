// A form or button with data-post sends its fields to that call as JSON, and the page then reloads.

import { post, say } from "./api.js";

const OUTCOMES = {
  delivering: "On its way.",
  learnt: "Learnt.",
  unchanged: "Nothing changed.",
  discarded: "Discarded.",
  held: "Back in the queue.",
  unlabelled: "The label is taken back.",
  restored: "It is as it was before.",
};

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  let url = button?.dataset.post ?? form.dataset.post;
  if (!url) return;
  event.preventDefault();
  const fields = new FormData(form);
  const { ids, ...body } = Object.fromEntries(fields);
  if (button?.name) body[button.name] = JSON.parse(button.value);
  if (ids) {
    const [first, ...also] = fields.getAll("ids");
    url = url.replace("{id}", first);
    body.also = also;
  }
  try {
    if (button?.dataset.confirm) {
      const { messages } = await post(url, { ...body, preview: true });
      if (!messages) return say("There are no such labels.");
      if (!confirm(button.dataset.confirm.replace("{messages}", messages))) return;
    }
    const { outcome, messages } = await post(url, body);
    const done = body.also?.length ? `Labelled ${body.also.length + 1} messages.` : OUTCOMES[outcome];
    sessionStorage.said = done ?? (messages ? `Labels undone: ${messages}.` : "");
    location.reload();
  } catch (error) {
    say(`Not done: ${error.message}`, true);
  }
});

if (sessionStorage.said) say(sessionStorage.said);
sessionStorage.removeItem("said");
