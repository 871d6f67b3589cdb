// The game is a line of JSON for each frame, then one for the whole. A frame is parsed when shown.
const packed = Uint8Array.from(atob(byId("game").textContent), letter => letter.charCodeAt(0));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
const starts = [0];
for (let end; (end = bytes.indexOf(10, starts.at(-1))) >= 0;) starts.push(end + 1);
const line = number => JSON.parse(new TextDecoder().decode(bytes.subarray(starts[number], starts[number + 1])));
const game = line(starts.length - 1);
const outline = game.outline.map(([deal, passer, ...scores], number) => ({ number, deal, passer, scores }));

const COLOURS = ["#f0c766", "#7ccbff", "#b5f08a", "#d2b3ff"];
const PLOT = { left: 44, right: 295, top: 10, bottom: 160 };
const MISTAKES_LISTED = 6;
let seat = null, shown = outline, at = 0, timer = null;

const inSight = other => seat === null || seat === other;
const isPrivate = step => step !== undefined && step.passer !== null && !inSight(step.passer);
const dealStarts = () => shown.flatMap((step, index) => step.deal === shown[index - 1]?.deal ? [] : [index]);
const plotted = index => PLOT.left + (PLOT.right - PLOT.left) * index / Math.max(shown.length - 1, 1);

function asSeen(frame) {
  const closed = held => ({ ...held, cards: held.known, hidden: held.cards.length - held.known.length, drawn: null });
  return { ...frame, places: frame.places.map((held, other) => inSight(other) ? held : closed(held)) };
}

// The mistakes of the seats in sight, each with its position.
function mistakes() {
  return shown.flatMap((step, index) => {
    const mistake = game.mistakes?.[step.number];
    return mistake && inSight(mistake.seat) ? [{ ...mistake, index }] : [];
  });
}

function drawGraph() {
  const most = Math.max(10, ...shown.at(-1).scores);
  const y = score => PLOT.bottom - (PLOT.bottom - PLOT.top) * score / most;
  const upright = index => `M${plotted(index)} ${PLOT.top}V${PLOT.bottom}`;
  const sides = game.sides.length;
  const dot = ({ index, seat }) => `M${plotted(index)} ${y(shown[index].scores[seat % sides])}h0`;
  byId("graph").replaceChildren(
    ...[0, Math.round(most / 2), most].flatMap(score => [
      shape("path", { d: `M${PLOT.left} ${y(score)}H${PLOT.right}`, stroke: "#2c6a50" }),
      shape("text", { x: PLOT.left - 5, y: y(score) + 4, "text-anchor": "end" }, score),
    ]),
    shape("path", { d: dealStarts().map(upright).join(""), stroke: "#2c6a50" }),
    ...game.sides.map((_, side) => shape("polyline", {
      points: shown.map((step, index) => `${plotted(index)},${y(step.scores[side])}`).join(" "),
      fill: "none", stroke: COLOURS[side], "stroke-width": 2,
    })),
    shape("path", { d: mistakes().map(dot).join(""), stroke: "#ff6f59", "stroke-width": 7, "stroke-linecap": "round" }),
    shape("path", { id: "cursor", d: upright(0), stroke: "#fff" }));
}

function listMistakes() {
  byId("mistake-key").hidden = !game.mistakes;
  if (!game.mistakes) return;
  const all = mistakes().sort((one, other) => other.cost[0] - one.cost[0]);
  const buttons = all.slice(0, MISTAKES_LISTED).map(({ seat, action, best, cost, index }) => {
    const words = prose(`${capitalised(spelt(action))} instead of ${spelt(best)}`);
    const node = make("button", "", make("small", "", `${game.names[seat]} gave up ${priced(cost)}`), " ", ...words);
    return Object.assign(node, { value: index, onclick: () => go(index) });
  });
  const heading = all.length > MISTAKES_LISTED ? `The worst of ${all.length} mistakes` : "Mistakes";
  byId("mistakes").replaceChildren(make("h2", "", heading), ...all.length ? buttons : [make("p", "", "None found.")]);
}

function markMove(frame) {
  byId("verdict").replaceChildren();
  if (!frame.action || !inSight(frame.mover)) return;
  const held = byId(`seat-${frame.mover}`), mistake = game.mistakes?.[shown[at].number];
  cardOf(held, frame.action)?.classList.add("chosen", ...mistake ? ["mistaken"] : []);
  if (!mistake) return;
  cardOf(held, mistake.best)?.classList.add("better");
  byId("verdict").append(...prose(
    `A mistake: ${spelt(frame.action)} gives up ${priced(mistake.cost)}. Better is ${spelt(mistake.best)}.`));
}

function drawOpinion(frame) {
  const box = byId("opinion");
  box.replaceChildren();
  if (!frame.opinion || !inSight(frame.mover)) return;
  const [moves, value] = frame.opinion;
  box.append(make("h2", "", `Opinion of ${game.policy}`));
  for (const [name, chance] of moves) {
    const bar = forEyes(Object.assign(make("meter", ""), { value: chance ?? 0 }));
    const cells = chance === null ? [] : [bar, make("span", "", `${Math.round(100 * chance)}%`)];
    const label = make("span", "", ...prose(`${chance === null ? "chooses " : ""}${spelt(name)}`));
    box.append(make("div", name === frame.action ? "odds made" : "odds", label, ...cells));
  }
  box.append(make("p", "", ...prose(`Move made: ${spelt(frame.action)}.`), value ? ` Value: ${value}.` : ""));
}

function go(index) {
  at = Math.max(0, Math.min(shown.length - 1, index));
  const { number } = shown[at], frame = line(number);
  byId("told").replaceChildren(...prose((isPrivate(outline[number - 1]) ? line(number - 1) : frame).told));
  byId("title").textContent = frame.title;
  byId("status").textContent = capitalised(frame.status);
  byId("count").textContent = `${at} / ${shown.length - 1}`;
  Object.assign(byId("slider"), { max: shown.length - 1, value: at });
  set(byId("cursor"), { transform: `translate(${plotted(at) - PLOT.left})` });
  byId("legend").replaceChildren(...game.sides.map((name, side) => {
    const entry = make("div", "", `${name}: ${frame.scores[side]}`);
    entry.style.color = COLOURS[side];
    return entry;
  }));
  for (const button of byId("mistakes").querySelectorAll("button")) {
    set(button, { "aria-current": Number(button.value) === at });
  }
  drawTable(game, asSeen(frame), seat ?? 0);
  markMove(frame);
  drawOpinion(frame);
  if (timer && at === shown.length - 1) toggleRun();
}

function sit(newSeat) {
  const { number } = shown[at];
  seat = newSeat;
  byId("seat").value = seat ?? "";
  shown = outline.filter(step => !isPrivate(step));
  drawGraph();
  listMistakes();
  go(shown.findIndex(step => step.number >= number));
}

function toggleRun() {
  if (!timer && at === shown.length - 1) go(0);
  timer = timer ? clearInterval(timer) : setInterval(() => go(at + 1), 900);
  byId("run").textContent = timer ? "Pause" : "Play";
}

const KEYS = {
  ArrowRight: byId("next").onclick = () => go(at + 1),
  ArrowLeft: byId("back").onclick = () => go(at - 1),
  Home: byId("first").onclick = () => go(0),
  End: byId("last").onclick = () => go(Infinity),
  PageDown: () => go(dealStarts().find(index => index > at) ?? Infinity),
  PageUp: () => go(dealStarts().findLast(index => index < at) ?? 0),
  p: byId("run").onclick = toggleRun,
  v: () => sit(seat === game.names.length - 1 ? null : (seat ?? -1) + 1),
  m: () => go((mistakes().find(({ index }) => index > at) ?? mistakes()[0])?.index ?? at),
};
document.onkeydown = event => {
  const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
};
byId("slider").oninput = event => go(Number(event.target.value));
byId("seat").onchange = event => sit(event.target.value ? Number(event.target.value) : null);
byId("graph").onclick = event => {
  const { x } = new DOMPoint(event.clientX, 0).matrixTransform(byId("graph").getScreenCTM().inverse());
  go(Math.round((shown.length - 1) * (x - PLOT.left) / (PLOT.right - PLOT.left)));
};
byId("seat").append(...game.names.map((name, number) => new Option(`As seen by ${name}`, number)));
sit(game.seat);
