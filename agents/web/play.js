// The server holds the game. This page shows what it sends, and sends back the move chosen.

const PAUSES = { card: 550, trick: 950, declaration: 1300 }; // ms, at the normal pace
const SLIPS_SHOWN = 5, RETRY_MS = 2000;
let state = null; // the server's latest answer
let shown = null; // the frame on the table
let isBusy = false, usesKeys = false, lastPlace = 0;

const say = (id, text = "") => byId(id).replaceChildren(...text ? prose(text) : []);
const pause = ms => new Promise(resolve => setTimeout(resolve, ms * byId("pace").value));
const ownCards = () => [...byId("near").querySelectorAll("[data-card]")];
const choices = () => [...byId("choices").querySelectorAll("button")];
const thisTurn = () => ({ game: state.game, turn: state.table.turn });
const isAsked = () => !isBusy && Boolean(state?.table) && !shown.ends;

// Every address carries on the page's own query, which holds any key.
function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...query })}`;
}

// Asking twice is safe: the server plays a move only at the turn that it names.
async function ask(path, { query, body } = {}) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  for (let isRetry = false; ; isRetry = true) {
    let response, text;
    try {
      response = await fetch(address(path, query), options);
      text = await response.text();
    } catch {
      if (!isRetry) say("refusal", "The server is out of reach. Your game is saved. Trying again…");
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
      continue;
    }
    if (isRetry) say("refusal");
    if (response.ok) return JSON.parse(text);
    throw Object.assign(new Error(text), { status: response.status });
  }
}

// Runs one exchange with the server at a time. Whatever goes wrong, the table ends as the server has it.
async function busily(work) {
  if (isBusy) return;
  isBusy = true;
  set(document.body, { "data-busy": true });
  try {
    await work();
  } catch (error) {
    if (!error.status) throw error;
    if (error.status === 409) await show(await ask("state"), false).catch(() => {});
    else if (error.status >= 429 || !state) offerRetry();
    say("refusal", error.message);
  } finally {
    isBusy = false;
    set(document.body, { "data-busy": false });
  }
}

function button(label, act, className = "") {
  // The second click of a double click would land on whatever has taken the first one's place.
  return Object.assign(make("button", className, label), { onclick: event => event.detail > 1 || act() });
}

function offerRetry() {
  say("status");
  byId("choices").replaceChildren(button("Try again", reload, "main"));
}

const reload = () => busily(async () => show(await ask("state"), false));

function drawGuide() {
  byId("combinations").replaceChildren(...state.combinations.map(([name, cards, points]) => make("tr", "",
    set(make("th", "", name, " ", make("small", "", ...prose(cards))), { scope: "row" }), make("td", "", points))));
  byId("paragraphs").replaceChildren(...state.howToPlay.map(text => make("p", "", text)));
}

function draw(frame) {
  shown = frame;
  drawTable(state.table, frame, state.table.seat, "button");
  byId("title").textContent = frame.title;
  byId("felt").classList.toggle("ended", Boolean(frame.ends));
}

function tell(frame) {
  byId("told").append(make("p", "", ...prose(frame.told)));
  while (byId("told").children.length > 4) byId("told").firstChild.remove();
}

// The table a moment after a card is laid: the trick is not yet gathered, and nobody has drawn.
function laid(frame, [seat, name], winner) {
  const held = structuredClone(frame.places[seat]);
  const pile = [held.faceUp, held.cards].find(cards => cards.includes(name));
  if (pile) pile.splice(pile.indexOf(name), 1);
  else held.hidden -= 1;
  return { ...frame, places: frame.places.with(seat, { ...held, drawn: null }), trick: [...frame.trick, [seat, name]], winner };
}

function throwCard(move) {
  draw(laid(shown, move));
  cardOf(byId("trick"), move[1]).classList.add("arriving", ...move[0] === state.table.seat ? ["ours"] : []);
}

const cardsHeld = frame => frame.places.reduce((sum, held) => sum + held.cards.length + held.hidden + held.faceUp.length, 0);
const cardsLeft = frame => cardsHeld(frame) + frame.stock;

async function animate(frame) {
  const isNewCard = frame.played && shown && cardsLeft(frame) < cardsLeft(shown);
  if (isNewCard) {
    await pause(PAUSES.card);
    throwCard(frame.played);
    await pause(300);
  }
  if (shown?.trick.length === state.table.names.length) {
    draw({ ...shown, winner: frame.lastWinner });
    await pause(PAUSES.trick);
  }
  const isDeclaration = !frame.played && shown && shown.mover !== state.table.seat && frame.deal === shown.deal;
  draw(frame);
  tell(frame);
  if (isDeclaration) await pause(PAUSES.declaration);
}

function clearTalk() {
  for (const id of ["status", "choices", "refusal", "advice"]) say(id);
  byId("review").hidden = true;
}

// Shows an answer's frames from `from` on, and stops at the end of a deal.
async function show(answer, isAnimated, from = 0) {
  state = answer;
  const { table } = state;
  clearTalk();
  if (!byId("combinations").children.length || !isAnimated) drawGuide();
  byId("welcome").hidden = Boolean(table);
  byId("seated").hidden = !table;
  byId("hint").hidden = !table || !state.hints;
  if (!isAnimated) say("told");
  if (!table) return welcome();
  byId("who").textContent = `${table.name}, playing ${table.agent}`;
  for (const [index, frame] of table.frames.entries()) {
    if (index < from) continue;
    if (isAnimated) await animate(frame);
    else {
      draw(frame);
      tell(frame);
    }
    if (frame.ends) return endDeal(frame, index);
  }
  offerMoves();
}

function welcome() {
  for (const id of ["others", "middle", "near"]) say(id);
  byId("felt").classList.remove("ended");
  byId("title").textContent = state.rules;
  byId("fan").replaceChildren(card("QS"), card("JD"));
  byId("how").open = true;
  byId("name").focus();
}

function offerMoves() {
  const legal = new Map(state.table.legal);
  for (const node of ownCards()) {
    const isLegal = legal.has(node.dataset.card);
    node.classList.add(isLegal ? "legal" : legal.has("pass") ? "waiting" : "illegal");
    set(node, { "aria-disabled": !isLegal }).onclick = event => event.detail > 1 || play(node.dataset.card);
  }
  byId("choices").replaceChildren(...[...legal].filter(([action]) => !isCard(action)).map(([action, points]) => {
    const words = { pass: "Declare nothing", seven: `Exchange the seven +${points}` }[action] ?? `${spelt(action)} +${points}`;
    return set(button(words, () => play(action), action === "pass" ? "" : "main"), { "data-action": action });
  }));
  say("status", legal.has("pass") ? "Declare?" : shown.trick.length ? "Your turn" : "Your lead");
  if (usesKeys) (moves()[Math.min(legal.has("pass") ? 0 : lastPlace, moves().length - 1)]).focus();
}

const moves = () => [...choices(), ...ownCards().filter(node => node.classList.contains("legal"))];

function play(action) {
  if (!isAsked()) return;
  if (isCard(action)) lastPlace = Math.max(moves().indexOf(document.activeElement), 0);
  busily(async () => {
    const body = { ...thisTurn(), action };
    if (new Map(state.table.legal).has(action)) {
      clearTalk();
      if (usesKeys) byId("status").focus();
      if (isCard(action)) throwCard([state.table.seat, action]);
    }
    const [answer] = await Promise.all([ask("move", { body }), pause(300)]);
    await show(answer, true);
  });
}

function hint() {
  if (!isAsked() || !state.hints) return;
  busily(async () => {
    say("refusal");
    say("advice", "Thinking…");
    const { costs } = await ask("hint", { body: thisTurn() }).finally(() => say("advice"));
    const [[best], ...others] = costs;
    for (const node of moves()) {
      const action = node.dataset.card ?? node.dataset.action;
      const cost = Math.round(new Map(costs).get(action)[0]);
      node.classList.toggle("better", action === best);
      node.dataset.price = action === best ? "best" : cost ? `−${cost}` : "0";
      set(node, { "aria-description": action === best ? "the best move" : `gives up ${cost} points` });
    }
    const [second, cost] = others[0] ?? [];
    const next = !second ? "" : cost[1] > 0 ? ` Next, ${spelt(second)} gives up ${priced(cost)}.`
      : ` ${capitalised(spelt(second))} ${cost[2] ? "may be" : "is"} as good.`;
    say("advice", `Best is ${spelt(best)}.${next}`);
  });
}

function start(name) {
  busily(async () => {
    const answer = await ask("start", { body: { name, after: state.game } });
    shown = null;
    say("told");
    byId("how").open = false;
    await show(answer, true);
  });
}

function endDeal(frame, index) {
  say("status", frame.outcome);
  const onward = frame.ends === "game" ? button("Play again", () => start(state.table.name), "main")
    : button("Next deal", () => busily(() => (say("told"), show(state, true, index + 1))), "main");
  byId("choices").replaceChildren(set(onward, { id: "onward" }));
  byId("hint").hidden = true;
  if (usesKeys) byId("status").focus();
  if (state.review) review(frame, { game: state.game, deal: frame.deal });
}

async function review(frame, query) {
  byId("review").hidden = false;
  say("summary", "Pricing your moves…");
  say("slips");
  const { summary, mistakes } = await ask("review", { query }).catch(error => ({ summary: error.message }));
  if (shown !== frame) return;
  say("summary", summary);
  if (!mistakes) return;
  const link = Object.assign(make("a", "", "Replay the deal"), { href: address("replay", query), target: "_blank" });
  byId("summary").append(mistakes.length > SLIPS_SHOWN ? ` These are the worst ${SLIPS_SHOWN}. ` : " ", link);
  byId("slips").append(...mistakes.slice(0, SLIPS_SHOWN).map(slip));
}

function slip({ trick, trump, led, hand: cards, action, best, cost }) {
  const held = hand({ cards, hidden: 0, faceUp: [] });
  cardOf(held, action)?.classList.add("mistaken");
  cardOf(held, best)?.classList.add("better");
  const moment = !isCard(action) ? "declaring" : led.length ? `after ${led.map(spelt).join(" ")}` : "your lead";
  const setting = `Trick ${trick}, ${moment}; ${trump ? `${SUITS[trump]} are` : "no"} trumps`;
  return make("li", "", make("p", "", make("small", "", ...prose(setting)), ...prose(`${capitalised(spelt(action))} gave up `),
    make("b", "", priced(cost)), ...prose(`. Better was ${spelt(best)}.`)), held);
}

function readOut() {
  if (!isAsked()) return;
  const { names, sides } = state.table, { trump, turnUp, stock, trick, scores, places } = shown;
  const faceUp = places.flatMap(({ faceUp }, seat) => faceUp.length ? `Face up, ${names[seat]}: ${faceUp.map(spelt).join(" ")}.` : []);
  say("advice", [
    trick.length ? `Trick: ${trick.map(([seat, name]) => `${spelt(name)} from ${names[seat]}`).join(", ")}.` : "",
    `Trumps: ${SUITS[trump] ?? "none"}. Stock: ${stock}${turnUp ? `, with ${spelt(turnUp)} turned up` : ""}.`,
    ...faceUp, `Scores: ${sides.map((name, side) => `${name} ${scores[side]}`).join(", ")}.`,
  ].join(" "));
}

function step(by) {
  const all = moves(), at = all.indexOf(document.activeElement);
  all.at(at < 0 ? Math.min(by, 0) : (at + by) % all.length)?.focus();
}

function openRules() {
  byId("how").open = true;
  byId("guide").focus();
}

const KEYS = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  h: byId("hint").onclick = hint,
  r: byId("rules").onclick = openRules,
  t: readOut,
};
document.onkeydown = event => {
  usesKeys = true;
  if (event.key === "Enter" && event.repeat) event.preventDefault(); // a held key would play a whole hand
  const act = KEYS[event.key] ?? KEYS[event.key?.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  event.preventDefault();
  act();
};
document.onpointerdown = () => { usesKeys = false; };
// A screen reader's click comes with no key and no pointer, and needs the focus kept just the same.
document.addEventListener("click", event => { usesKeys ||= event.detail === 0; }, true);

byId("welcome").onsubmit = event => {
  event.preventDefault();
  start(byId("name").value);
};
byId("leave").onclick = () => busily(async () => {
  if (!confirm(`This browser will no longer play as ${state.table.name}. The games stay saved.`)) return;
  await ask("leave", { body: {} });
  byId("name").value = "";
  await show(await ask("state"), false);
});
try {
  byId("pace").value = localStorage.pace ?? "1";
} catch { /* A browser that refuses cookies refuses this too, and the server will say so. */ }
byId("pace").onchange = () => { localStorage.pace = byId("pace").value; };

// Another tab may have played meanwhile.
document.onvisibilitychange = () => document.hidden || busily(async () => {
  const answer = await ask("state");
  if (answer.game !== state?.game || answer.table?.turn !== state.table?.turn) await show(answer, false);
});
reload();
