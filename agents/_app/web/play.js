// The server holds the game. This page shows what it sends, and sends back the move chosen.

const PAUSES = { card: 550, trick: 950, declaration: 1300 }; // ms, at the normal pace
const SLIPS_SHOWN = 5, RETRY_MS = 2000, STOPPING = 503;
const HINTS_COUNT = "A deal with a hint is left out of a study’s figure.";
let state = null; // the server's latest answer
let shown = null; // the frame on the table
let idle = Promise.resolve(); // settles when the exchange under way has ended
let isBusy = false, usesKeys = false, lastPlace = 0;

const say = (id, text = "") => byId(id).replaceChildren(...text ? prose(text) : []);
const pause = ms => new Promise(resolve => setTimeout(resolve, ms * byId("pace").value));
const ownCards = () => [...byId("near").querySelectorAll("[data-card]")];
const choices = () => [...byId("choices").querySelectorAll("button")];
const thisTurn = () => ({ game: state.game, turn: state.table.turn });
const thisPoint = () => JSON.stringify([state.visitor, thisTurn(), state.table.frames[0].scores]);
const isAsked = () => !isBusy && Boolean(state?.table) && !shown.ends;

// Every address carries on the page's own query, which holds any key.
function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...query })}`;
}

// Asking twice is safe: the server acts only for the visitor, and at the turn, that a request names.
async function ask(path, { body, query = { visitor: state.visitor } } = {}) {
  const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  for (let isRetry = false; ; isRetry = true) {
    const [response, text] = await fetch(address(path, query), options)
      .then(async response => [response, await response.text()]).catch(() => []);
    if (!response || response.status === STOPPING) {
      if (!isRetry) say("refusal", "The server is out of reach. Your game is saved. Trying again…");
      await new Promise(resolve => setTimeout(resolve, RETRY_MS));
      continue;
    }
    if (isRetry) say("refusal");
    if (response.ok) return JSON.parse(text);
    throw Object.assign(new Error(text), { status: response.status });
  }
}

const askState = () => ask("state", { query: { log: true } });

// Runs one exchange with the server at a time. Whatever goes wrong, the table ends as the server has it.
async function busily(work) {
  if (isBusy) return;
  isBusy = true;
  let finish;
  idle = new Promise(resolve => { finish = resolve; });
  set(document.body, { "data-busy": true });
  try {
    await work();
  } catch (error) {
    if (!error.status) throw error;
    if (error.status === 409) await askState().then(follow, offerRetry);
    else if (error.status >= 429 || !state) offerRetry();
    if (error.message !== state?.notice) say("refusal", error.message);
    keepInSight();
  } finally {
    isBusy = false;
    set(document.body, { "data-busy": false });
    finish();
  }
}

function button(label, act, className = "") {
  // The second click of a double click would land on whatever has taken the first one's place.
  return Object.assign(make("button", className, label), { onclick: event => event.detail > 1 || act() });
}

function offerRetry() {
  say("status");
  byId("choices").replaceChildren(button("Try again", reload, "main"));
  if (usesKeys) choices()[0].focus();
}

const reload = () => busily(async () => redraw(await askState()));

function drawGuide() {
  byId("combinations").replaceChildren(...state.combinations.map(([name, cards, points]) => make("tr", "",
    set(make("th", "", name, " ", make("small", "", ...prose(cards))), { scope: "row" }), make("td", "", points))));
  const table = make("table", "combinations", ...byId("combinations").cloneNode(true).children);
  byId("paragraphs").replaceChildren(...state.chapters.flatMap(([title, paragraphs]) => {
    const [first, ...others] = paragraphs.map(text => make("p", "", ...prose(text)));
    return [make("h3", "", title), first, ...title === "Declarations" ? [table] : [], ...others];
  }));
}

function draw(frame) {
  shown = frame;
  drawTable(state.table, frame, state.table.seat, "button");
  byId("title").textContent = frame.title;
  byId("felt").classList.toggle("ended", Boolean(frame.ends));
  byId("felt").classList.toggle("playing", !frame.ends);
}

// The log has a paragraph for each of the player's moves and what followed. The last is always shown whole.
let isNewParagraph = true;
const newParagraph = () => { isNewParagraph = true; };

function tell(text) {
  const log = byId("told");
  if (isNewParagraph || !log.lastChild) log.append(make("p", ""));
  isNewParagraph = false;
  log.lastChild.append(...prose(`${text} `));
}

function fitLog() {
  const log = byId("told");
  byId("felt").style.setProperty("--above", `${byId("felt").getBoundingClientRect().top + scrollY}px`);
  log.style.setProperty("--news", `${log.lastChild?.offsetHeight ?? 0}px`);
  log.scrollTop = log.scrollHeight;
}

// Where even so the window is too small, it is the top of the table that goes out of sight.
function keepInSight() {
  fitLog();
  byId("near").querySelector(".hand")?.scrollIntoView({ block: "nearest" });
}

// While there is nothing to choose, the keyboard waits at the log.
const parkFocus = () => usesKeys && byId("told").focus({ preventScroll: true });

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
  tell(frame.told);
  fitLog();
  if (isDeclaration) await pause(PAUSES.declaration);
}

function clearTalk() {
  for (const id of ["status", "choices", "refusal", "advice"]) say(id);
  byId("points").hidden = byId("review").hidden = true;
}

// Shows an answer's frames from `from` on, and stops at the end of a deal.
async function show(answer, isAnimated, from = 0) {
  state = answer;
  const { table } = state;
  clearTalk();
  byId("welcome").hidden = Boolean(table);
  byId("seated").hidden = !table;
  byId("hint").hidden = !table || !state.hints;
  if (!table) return welcome();
  byId("who").replaceChildren(make("bdi", "", table.name), `, playing ${table.agent}`);
  for (const [index, frame] of table.frames.entries()) {
    if (index < from) continue;
    if (isAnimated) await animate(frame);
    else {
      draw(frame);
      tell(frame.told);
    }
    if (frame.ends) return endDeal(frame, index);
  }
  offerMoves();
}

// Shows an answer that does not follow from what is on the table.
async function redraw(answer, isAnimated = false) {
  state = answer;
  shown = null;
  drawGuide();
  say("told");
  // The server deals again at once, so only the browser knows that "Next deal" was pressed.
  const hasGoneOn = state.table && stored("localStorage", "goneOn") === thisPoint();
  const from = hasGoneOn ? state.table.frames.findIndex(frame => frame.ends === "deal") + 1 : 0;
  for (const text of !from && state.table?.log || []) {
    tell(text);
    newParagraph();
  }
  await show(answer, isAnimated, from);
  if (!state.notice) return;
  say("advice", state.notice);
  keepInSight();
}

// A tab never turns into another person's game by itself: it asks who is at it.
function follow(answer) {
  if (!answer.table || !state || answer.visitor === state.visitor) return redraw(answer);
  const waiting = [state.table?.name, answer.table.name].filter(Boolean);
  return redraw({ ...answer, table: null, waiting, notice: `${answer.table.name} has sat down in another tab. Who is playing here?` });
}

function welcome() {
  for (const id of ["others", "middle", "near"]) say(id);
  byId("felt").className = "";
  byId("title").textContent = state.title;
  byId("waiting").replaceChildren(...state.waiting.map(name => set(button(`Go on as ${name}`, () => start(name)), { type: "button" })));
  byId("fan").replaceChildren(card("QS"), card("JD"));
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
    const words = labelOf(action) + (points ? ` +${points}` : "");
    return set(button(words, () => play(action), action === "pass" ? "" : "main"), { "data-action": action });
  }));
  say("status", legal.has("pass") ? "Declare?" : shown.trick.length ? "Your turn" : "Your lead");
  if (usesKeys) (moves()[Math.min(legal.has("pass") ? 0 : lastPlace, moves().length - 1)]).focus();
  keepInSight();
}

const moves = () => [...choices(), ...ownCards().filter(node => node.classList.contains("legal"))];

function play(action) {
  if (!isAsked()) return;
  if (isCard(action)) lastPlace = Math.max(moves().indexOf(document.activeElement), 0);
  busily(async () => {
    const body = { ...thisTurn(), action };
    if (new Map(state.table.legal).has(action)) {
      clearTalk();
      parkFocus();
      newParagraph();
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
    const { costs, reason } = await ask("hint", { body: thisTurn() }).finally(() => say("advice"));
    const [[best], ...others] = costs;
    for (const node of moves()) {
      const action = node.dataset.card ?? node.dataset.action;
      const cost = Math.round(new Map(costs).get(action)[0]);
      node.classList.toggle("better", action === best);
      const holder = node.closest(".slot") ?? node;
      holder.querySelector(".price")?.remove();
      holder.append(forEyes(action === best ? make("span", "price best", "best") : make("span", "price", cost ? `−${cost}` : "0")));
      set(node, { "aria-description": action === best ? "the best move" : `gives up ${cost} points` });
    }
    const [second, cost] = others[0] ?? [];
    const next = !second ? "" : cost[1] > 0 ? `. Next, ${named(second)} gives up ${priced(cost)}`
      : `, but ${named(second)} ${cost[2] ? "may be" : "is"} as good`;
    say("advice", `Best is ${named(best)}${next}.`);
    if (reason && cost[1] > 0) byId("advice").append(" ", make("span", "reason", ...prose(reason)));
    byId("advice").append(make("small", "", ` ${second ? "A badge is the points that a move gives up. " : ""}${HINTS_COUNT}`));
    keepInSight();
  });
}

function start(name) {
  busily(async () => {
    const answer = await ask("start", { body: { name, after: state.game } });
    const isNew = answer.table?.turn === 0; // or else it is a game that this person left
    scrollTo(0, 0);
    await redraw(isNew ? answer : await askState(), isNew);
    if (!isNew && state.table) say("advice", `This is ${state.table.name}’s game, as it was left.`);
  });
}

function nextDeal(index) {
  busily(async () => {
    stored("localStorage", "goneOn", thisPoint());
    parkFocus();
    say("told");
    scrollTo(0, 0);
    await show(state, true, index + 1);
  });
}

function endDeal(frame, index) {
  say("status", frame.outcome);
  const onward = frame.ends === "game" ? button("Play again", () => start(state.table.name), "main")
    : button("Next deal", () => nextDeal(index), "main");
  byId("choices").replaceChildren(set(onward, { id: "onward" }));
  byId("hint").hidden = true;
  drawPoints(frame);
  fitLog();
  scrollTo(0, 0);
  parkFocus(); // not on the button, where one Enter too many would skip the points
  if (state.review) review(frame, { visitor: state.visitor, game: state.game, deal: frame.deal });
}

// Each side's points in the deal, the player's first.
function drawPoints(frame) {
  const { sides, seat, points } = state.table;
  const inOrder = all => all.map((_, step) => all[(seat + step) % sides.length]);
  const row = ([source, figures]) => make("tr", "", set(make("th", "", capitalised(source)), { scope: "row" }),
    ...inOrder(figures).map(figure => make("td", "", figure)));
  const sums = [["this deal", sides.map((_, side) => points.reduce((sum, [, figures]) => sum + figures[side], 0))]];
  if (frame.ends === "deal" || frame.deal > 1) sums.push(["match so far", frame.scores]);
  byId("points").replaceChildren(
    make("thead", "", make("tr", "", make("td", ""), ...inOrder(sides).map(name => set(make("th", "", name), { scope: "col" })))),
    make("tbody", "", ...points.map(row)), make("tfoot", "", ...sums.map(row)));
  byId("points").hidden = false;
}

async function review(frame, query) {
  byId("review").hidden = false;
  say("summary", "Pricing your moves…");
  say("slips");
  say("about-costs");
  const { summary, mistakes } = await ask("review", { query }).catch(error => ({ summary: error.message }));
  if (shown !== frame) return;
  say("summary", summary);
  if (!mistakes) return;
  const link = Object.assign(make("a", "", "Replay the deal"), { href: address("replay", query), target: "_blank" });
  byId("summary").append(mistakes.length > SLIPS_SHOWN ? ` These are the worst ${SLIPS_SHOWN}. ` : " ", link);
  byId("slips").append(...mistakes.slice(0, SLIPS_SHOWN).map(slip));
  if (mistakes.length) say("about-costs", `${ABOUT_COSTS} Your card has a red edge, the better one green, and face-up cards gold.`);
}

function slip({ trick, trump, led, hand: all, faceUp, action, best, cost, reason }) {
  const cards = faceUp.reduce((rest, name) => rest.toSpliced(rest.indexOf(name), 1), all);
  const held = hand({ cards, hidden: 0, faceUp });
  cardOf(held, action)?.classList.add("mistaken");
  cardOf(held, best)?.classList.add("better");
  const moment = !isCard(action) ? "declaring" : led.length ? `after ${led.map(spelt).join(" ")}` : "your lead";
  const setting = `Trick ${trick}, ${moment}; ${trump ? `${SUITS[trump]} are` : "no"} trumps`;
  return make("li", "", make("p", "", make("small", "", ...prose(setting)), ...prose(`${named(action)} gave up `),
    make("b", "", priced(cost)), ...prose(`. Better was ${named(best)}. `), make("span", "reason", ...prose(reason))), held);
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
  keepInSight();
}

function step(by) {
  const all = moves(), at = all.indexOf(document.activeElement);
  all.at(at < 0 ? Math.min(by, 0) : (at + by) % all.length)?.focus();
}

function openRules() {
  byId("how").showModal();
}

async function changePlayer() {
  while (isBusy) await idle;
  if (!state.table) return;
  const { name } = state.table;
  const warning = `${name} has not finished this game. It will count as abandoned, unless ${name} comes back to it in this browser.`;
  if (!shown.ends && !confirm(`${warning} Change player?`)) return;
  busily(async () => {
    await ask("leave", { body: {} });
    byId("name").value = "";
    await redraw(await askState());
    scrollTo(0, 0);
  });
}

const KEYS = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  h: byId("hint").onclick = hint,
  r: byId("rules").onclick = byId("learn").onclick = openRules,
  t: readOut,
};
document.onkeydown = event => {
  usesKeys = true;
  if (event.key === "Enter" && event.repeat) event.preventDefault(); // a held key would play a whole hand
  if (byId("how").open) return;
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
byId("hint").title = HINTS_COUNT;
byId("leave").onclick = changePlayer;
byId("close").onclick = () => byId("how").close();
byId("how").onclick = event => event.target === byId("how") && byId("how").close(); // on the backdrop
byId("pace").value = stored("localStorage", "pace") ?? "1";
byId("pace").onchange = () => stored("localStorage", "pace", byId("pace").value);
onresize = fitLog;

// Another tab may have played, or changed the player, meanwhile.
const standing = answer => JSON.stringify([answer?.visitor, answer?.game, answer?.table?.turn]);
const catchUp = () => busily(async () => {
  const before = state, answer = await askState();
  // A form that is being filled in stays, whoever has sat down elsewhere.
  if (standing(answer) === standing(before) || before && !before.table && answer.visitor === before.visitor) return;
  await follow(answer);
});
document.onvisibilitychange = () => document.hidden || catchUp();
onpageshow = event => event.persisted && catchUp();
reload();
