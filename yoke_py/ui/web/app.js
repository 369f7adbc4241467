// The server renders and escapes everything in the conversation. Any other text is set as text.
const $ = (id) => document.getElementById(id);
const token = new URLSearchParams(location.search).get("token");
const MAX_ROWS = 200;

let session = null;
let sessionPath = "";
let sessionModel = null;
let busy = false;
let following = new AbortController();
let entries = [];
// The model that the person chose, by session; "" is the one not yet begun.
const picks = new Map(JSON.parse(sessionStorage.picks ?? "[]"));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const span = (text) => element("span", {}, text);
const route = (name, action = "") => `sessions/${encodeURIComponent(name)}${action}`;

async function api(path, body, signal) {
  const response = await fetch(`/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal,
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let begun = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = chunk.value.split("\n");
    lines[0] = begun + lines[0];
    begun = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

function showProblem(text) {
  $("problem").textContent = text ?? "";
  $("problem").hidden = !text;
}

function report(error) {
  if (error.name === "AbortError") return;
  // A TypeError is how fetch says that the connection failed.
  showProblem(error instanceof TypeError ? "The server is gone. Is yoker serve still running?" : error.message);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  report(event.reason);
});

// The conversation

const patches = {
  append: (node, html) => node.insertAdjacentHTML("beforeend", html),
  fill: (node, html) => (node.innerHTML = html),
  set: (node, name, value) => (value === null ? node.removeAttribute(name) : node.setAttribute(name, value)),
  remove: (node) => node.remove(),
  write(node, text) {
    while (node.lastElementChild?.matches("p, ul, ol, li, blockquote, pre, pre > code")) node = node.lastElementChild;
    node.append(element("span", { className: "plain" }, text));
  },
};

const scroller = $("scroller");
const fromEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
const isAtEnd = () => fromEnd() < 8;
let wasAtEnd = true;

// Follows the end of the conversation, unless the reader has scrolled away from it.
function changeLog(change, toEnd = isAtEnd()) {
  change();
  if (toEnd) scroller.scrollTop = scroller.scrollHeight;
  wasAtEnd = toEnd;
}

// As when a phone's keyboard comes up, or an error appears.
new ResizeObserver(() => changeLog(() => {}, wasAtEnd)).observe(scroller);
scroller.addEventListener("scroll", () => (wasAtEnd = isAtEnd()));

function setSession(name) {
  session = name;
  const hash = name ? `#${encodeURIComponent(name)}` : "";
  if (location.hash !== hash) history.pushState(null, "", location.search + hash);
  $("copy").hidden = !name;
  $("welcome").hidden = Boolean(name);
  showSessions();
}

function setBusy(value) {
  busy = value;
  document.body.classList.toggle("busy", busy);
  if (document.activeElement.matches("#send, #stop")) $("prompt").focus();
  $("stop").hidden = !busy;
  $("send").hidden = busy;
  $("log").ariaBusy = busy;
  showStatus();
}

function showStatus() {
  const text = !busy ? "" : $("log").querySelector(".approval") ? "Waiting for you" : "Working…";
  if ($("status").textContent !== text) $("status").textContent = text; // Or it is read aloud again.
}

function leave() {
  following.abort();
  following = new AbortController();
  showProblem(null);
  return following.signal;
}

// Shows a session and its running turn, and gives the last event.
async function follow(path, body) {
  const signal = leave();
  setBusy(Boolean(body));
  let listed = false;
  try {
    for await (const event of events(await api(path, body, signal))) {
      signal.throwIfAborted();
      if (event.session) {
        if (body?.model) pick(event.session, body.model);
        sessionPath = event.path;
        setSession(event.session);
        setBusy(!event.done);
        changeLog(() => ($("log").innerHTML = event.html), true);
      }
      if (event.patches) {
        changeLog(() => event.patches.forEach(([name, id, ...args]) => patches[name]($(id), ...args)));
        if (!listed) loadSessions();
        listed = true;
      }
      showStatus();
      if ("model" in event) sessionModel = event.model;
      showModel();
      if (event.done) return event;
    }
    throw new TypeError("the stream ended early");
  } finally {
    if (!signal.aborted) {
      changeLog(() => setBusy(false));
      loadSessions();
    }
  }
}

async function open(name) {
  $("menu").ariaExpanded = false;
  leave();
  sessionModel = null;
  $("log").replaceChildren();
  setSession(name);
  setBusy(false);
  showModel();
  $("prompt").focus();
  if (name) await follow(route(name));
}

async function ask(prompt) {
  const before = session;
  try {
    const { refusal } = await follow("turns", { prompt, session, model: picks.get(session ?? "") });
    if (!refusal) return;
    if (!before) open(null);
    throw new Error(refusal);
  } catch (error) {
    // A prompt that was not taken goes back, to be sent again.
    const shown = $("log").querySelector(".turn:last-of-type > .prompt");
    const taken = error instanceof TypeError && shown?.textContent === prompt;
    if (error.name !== "AbortError" && !taken && !$("prompt").value) setPrompt(prompt);
    throw error;
  }
}

async function fork(turn, answered, model) {
  const response = await api(route(session, "/fork"), { turn, answered });
  const name = (await response.json()).session;
  if (model) pick(name, model);
  await open(name);
}

const actions = {
  async earlier({ turn }) {
    const place = $("earlier");
    const { html } = await (await api(route(session, `/turns/${turn}`))).json();
    if (!place.isConnected) return;
    const distance = fromEnd();
    place.replaceWith(...element("div", { innerHTML: html }).firstChild.children);
    scroller.scrollTop += fromEnd() - distance;
    scroller.focus();
  },
  fork: ({ turn }) => fork(Number(turn), true, picks.get(session)),
  async again({ turn }) {
    const model = await chooseModel();
    if (!model) return;
    await fork(Number(turn), false, model);
    await ask("");
  },
  approve: ({ question }) => decide(question, true),
  deny: ({ question }) => decide(question, false),
};

function decide(question, approved) {
  $("prompt").focus();
  return api(route(session, "/decide"), { question, approved });
}

const stop = () => busy && session && api(route(session, "/stop"), {});

$("log").addEventListener("click", (event) => {
  const button = event.target.closest("button[data-do]");
  // The second click of a double click could land on the next call's button.
  if (button && event.detail < 2) actions[button.dataset.do](button.parentElement.dataset);
});

// The composer

function setPrompt(text) {
  $("prompt").value = text;
  fitPrompt();
}

function fitPrompt() {
  changeLog(() => {
    $("prompt").style.height = "auto";
    $("prompt").style.height = `${$("prompt").scrollHeight}px`;
  });
}

$("prompt").addEventListener("input", fitPrompt);
$("prompt").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("composer").requestSubmit();
});
$("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  const prompt = $("prompt").value;
  if (busy || !prompt.trim()) return;
  setPrompt("");
  ask(prompt);
});
$("stop").addEventListener("click", stop);
$("copy").addEventListener("click", async () => {
  await navigator.clipboard.writeText(`yoker --session '${sessionPath.replaceAll("'", "'\\''")}' `);
  $("status").textContent = "Copied";
});
addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.isComposing || $("picker").open) return;
  if ($("menu").ariaExpanded !== "true") return stop();
  $("menu").ariaExpanded = false;
  $("menu").focus();
});

// The history

async function loadSessions() {
  entries = await (await api("sessions")).json();
  showSessions();
}

function when(milliseconds) {
  const date = new Date(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], today ? { timeStyle: "short" } : { dateStyle: "medium" });
}

function showSessions() {
  const focused = document.activeElement.closest("#sessions a")?.href;
  const links = entries.map(({ name, title, model, modified, running }) => {
    const about = [running ? "running" : when(modified), model].filter(Boolean).join(" · ");
    const properties = { href: `#${encodeURIComponent(name)}`, title, ariaCurrent: name === session ? "page" : null };
    return element("a", properties, span(title), span(about));
  });
  $("sessions").replaceChildren(...links.map((link) => element("li", {}, link)));
  links.find((link) => link.href === focused)?.focus();
  const title = entries.find((entry) => entry.name === session)?.title;
  $("title").textContent = title ?? (session ? "" : "New session");
  document.title = title ? `${title} · yoker` : "yoker";
}

const openFromAddress = () => open(decodeURIComponent(location.hash.slice(1)) || null);
addEventListener("popstate", openFromAddress);
$("new").addEventListener("click", () => open(null));
$("menu").addEventListener("click", () => {
  const opening = $("menu").ariaExpanded !== "true";
  $("menu").ariaExpanded = opening;
  if (opening) $("new").focus();
});

// The model picker

let listing = null;
let rows = [];
let active = 0;

function pick(name, model) {
  picks.set(name ?? "", model);
  sessionStorage.picks = JSON.stringify([...picks]);
}

function currentModel() {
  const { model, overrides } = $("model").dataset;
  return picks.get(session ?? "") || (overrides && model) || sessionModel || model;
}

function showModel() {
  $("model").textContent = currentModel() || "Automatic model";
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 3 });

function matchingModels() {
  const typed = $("filter").value.trim();
  const words = typed.toLowerCase().split(/\s+/);
  const known = new Map([picks.get(session ?? ""), $("model").dataset.model].filter(Boolean).map((name) => [name, {}]));
  for (const model of listing?.models ?? []) known.set(`${model.provider}/${model.id}`, model);
  const first = typed || currentModel();
  const found = [...known]
    .filter(([name]) => words.every((word) => name.toLowerCase().includes(word)))
    .sort(([a], [b]) => (b === first) - (a === first))
    .map(([name, model]) => ({ ...model, name, label: name }));
  const own = typed && words.length === 1 && !known.has(typed) ? [{ name: typed, label: `Use “${typed}”` }] : [];
  return { shown: [...found.slice(0, MAX_ROWS), ...own], more: found.length - MAX_ROWS };
}

function showModels() {
  const { shown, more } = matchingModels();
  rows = shown;
  const options = rows.map((row, index) => {
    const priced = row.input_price != null && row.output_price != null;
    const price = priced ? `${dollars.format(row.input_price)} / ${dollars.format(row.output_price)}` : "";
    const properties = { id: `model-${index}`, role: "option", title: row.name, onclick: () => $("picker").close(row.name) };
    return element("li", properties, span(row.label), span(row.window ? compact.format(row.window) : ""), span(price));
  });
  $("models").replaceChildren(...options);
  const remarks = listing ? [...listing.problems] : ["Asking the providers…"];
  if (more > 0) remarks.unshift(`${more} more: type to narrow the list.`);
  if (listing && !rows.length) remarks.push("No model is listed. Type a name, or set a provider up with yoker init.");
  $("remarks").textContent = remarks.join("\n");
  activate(0);
}

function activate(index) {
  active = (index + rows.length) % (rows.length || 1);
  [...$("models").children].forEach((option, at) => (option.ariaSelected = at === active));
  $("filter").setAttribute("aria-activedescendant", `model-${active}`);
  $("models").children[active]?.scrollIntoView({ block: "nearest" });
}

async function loadModels() {
  try {
    listing = await (await api("models")).json();
  } catch (error) {
    listing = { models: [], problems: [error.message] };
  }
  showModels();
}

// Gives the chosen name, or "".
function chooseModel() {
  $("filter").value = $("picker").returnValue = "";
  $("picker").showModal();
  if (listing?.problems.length || !listing?.models.length) listing = null;
  showModels();
  if (!listing) loadModels();
  return new Promise((resolve) => ($("picker").onclose = () => resolve($("picker").returnValue)));
}

$("filter").addEventListener("input", showModels);
$("filter").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) activate(active + step);
  else if (event.key === "Enter" && rows[active] && !event.isComposing) $("picker").close(rows[active].name);
  else return;
  event.preventDefault();
});
$("picker").addEventListener("click", (event) => event.target === $("picker") && $("picker").close());
$("model").addEventListener("click", async () => {
  const model = await chooseModel();
  if (!model) return;
  pick(session, model);
  showModel();
  $("prompt").focus();
});

loadSessions();
openFromAddress();
