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
const PLOT = { left: 44, right: 295, top: 10, bottom: 120 };
const DOT_REACH = 14; // pixels on the screen, within which a click on the graph means a mistake's dot
const PLACE_KEY = `place ${byId("game").textContent.slice(-24)}`; // the game's checksum is at its end
let seat = null, shown = outline, at = 0, timer = null;
let wanted = 0; // the frame that was asked for, which a seat that cannot see it skips

const inSight = other => seat === null || seat === other;
const isPrivate = step => step !== undefined && step.passer !== null && !inSight(step.passer);
const dealStarts = () => shown.flatMap((step, index) => step.deal === shown[index - 1]?.deal ? [] : [index]);
const plotted = index => PLOT.left + (PLOT.right - PLOT.left) * index / Math.max(shown.length - 1, 1);
const highest = () => Math.max(10, ...shown.at(-1).scores);
const height = score => PLOT.bottom - (PLOT.bottom - PLOT.top) * score / highest();
const dotOf = ({ index, seat }) => new DOMPoint(plotted(index), height(shown[index].scores[seat % game.sides.length]));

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
  const upright = index => `M${plotted(index)} ${PLOT.top}V${PLOT.bottom}`;
  byId("graph").replaceChildren(
    ...[0, Math.round(highest() / 2), highest()].flatMap(score => [
      shape("path", { d: `M${PLOT.left} ${height(score)}H${PLOT.right}`, stroke: "#2c6a50" }),
      shape("text", { x: PLOT.left - 5, y: height(score) + 4, "text-anchor": "end" }, score),
    ]),
    shape("path", { d: dealStarts().map(upright).join(""), stroke: "#2c6a50" }),
    ...game.sides.map((_, side) => shape("polyline", {
      points: shown.map((step, index) => `${plotted(index)},${height(step.scores[side])}`).join(" "),
      fill: "none", stroke: COLOURS[side], "stroke-width": 2,
    })),
    ...mistakes().map(dotOf).map(({ x, y }) => shape("circle", { cx: x, cy: y, r: 3.5, fill: "#ff6f59" })),
    shape("path", { id: "cursor", d: upright(0), stroke: "#fff" }));
}

function listMistakes() {
  const all = mistakes().sort((one, other) => other.cost[0] - one.cost[0]);
  byId("mistake-key").hidden = byId("next-mistake").hidden = !all.length;
  if (!game.mistakes) return;
  if (!all.length) return byId("mistakes").replaceChildren(make("h2", "", "No mistakes found"));
  const buttons = all.map(({ seat, action, best, cost, index, reason }) => {
    const words = prose(`${named(action)} instead of ${named(best)}`);
    const who = make("small", "", `Move ${index + 1}: `, make("bdi", "", game.names[seat]), ` gave up ${priced(cost)}`);
    const node = make("button", "", who, " ", ...words, " ", make("small", "reason", ...prose(reason ?? "")));
    return Object.assign(node, { value: index, onclick: () => showMistake(index) });
  });
  byId("mistakes").replaceChildren(make("h2", "", all.length > 1 ? `${all.length} mistakes, worst first` : "One mistake"),
    set(make("div", "", ...buttons), { id: "mistake-list" }), make("p", "", ABOUT_COSTS));
}

function markMove(frame) {
  byId("verdict").replaceChildren();
  if (!frame.action || !inSight(frame.mover)) return;
  const held = byId(`seat-${frame.mover}`), mistake = game.mistakes?.[shown[at].number];
  cardOf(held, frame.action)?.classList.add("chosen", ...mistake ? ["mistaken"] : []);
  if (!mistake) return;
  cardOf(held, mistake.best)?.classList.add("better");
  byId("verdict").append(...prose(
    `A mistake: ${named(frame.action)} gives up ${priced(mistake.cost)}. Better is ${named(mistake.best)}.`));
  if (mistake.reason) byId("verdict").append(" ", make("span", "reason", ...prose(mistake.reason)));
}

function drawOpinion(frame) {
  const box = byId("opinion");
  box.replaceChildren(make("h2", "", `Opinion of ${game.policy}`));
  if (!frame.opinion || !inSight(frame.mover)) return box.append(make("p", "", "No move is in sight."));
  const [moves, value] = frame.opinion;
  const rows = moves.map(([name, chance]) => {
    const bar = forEyes(Object.assign(make("meter", ""), { value: chance ?? 0 }));
    const cells = chance === null ? [] : [bar, make("span", "", `${Math.round(100 * chance)}%`)];
    const label = make("span", "", ...prose(chance === null ? `chooses ${named(name)}` : labelOf(name)));
    const row = make("div", name === frame.action ? "odds made" : "odds", label, ...cells);
    row.classList.toggle("wide", chance === null || !isCard(name));
    return row;
  });
  box.append(set(make("div", "", ...rows), { id: "odds" }),
    make("p", "", ...prose(`Move made: ${named(frame.action)}.`), value ? ` Value: ${value}.` : ""));
}

function go(index, asked) {
  at = Math.max(0, Math.min(shown.length - 1, index));
  const { number } = shown[at], frame = line(number);
  wanted = asked ?? number;
  stored("sessionStorage", PLACE_KEY, JSON.stringify([seat, wanted]));
  byId("told").replaceChildren(...prose((isPrivate(outline[number - 1]) ? line(number - 1) : frame).told));
  byId("title").textContent = frame.title;
  byId("status").textContent = capitalised(frame.status);
  byId("count").textContent = `${at} / ${shown.length - 1}`;
  Object.assign(byId("slider"), { max: shown.length - 1, value: at });
  set(byId("cursor"), { transform: `translate(${plotted(at) - PLOT.left})` });
  byId("legend").replaceChildren(...game.sides.map((name, side) => {
    const entry = make("div", "", make("bdi", "", name), `: ${frame.scores[side]}`);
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
  seat = newSeat;
  byId("seat").value = seat ?? "";
  shown = outline.filter(step => !isPrivate(step));
  drawGraph();
  listMistakes();
  go(shown.findIndex(step => step.number >= wanted), wanted);
}

function toggleRun() {
  if (!timer && at === shown.length - 1) go(0);
  timer = timer ? clearInterval(timer) : setInterval(() => go(at + 1), 900);
  byId("run").textContent = timer ? "Pause" : "Play";
}

function showMistake(index) {
  if (timer) toggleRun();
  go(index);
  // Where the table and the controls above it cannot both be seen, the table matters more.
  document.querySelector("nav").scrollIntoView({ block: "nearest" });
  byId("felt").scrollIntoView({ block: "nearest" });
  const list = byId("mistake-list"), button = list.querySelector("[aria-current=true]");
  const below = button.offsetTop + button.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, below), button.offsetTop);
}

function nextMistake() {
  const all = mistakes();
  if (all.length) showMistake((all.find(({ index }) => index > at) ?? all[0]).index);
}

function clickGraph({ clientX, clientY }) {
  const toScreen = byId("graph").getScreenCTM();
  const [nearest] = mistakes().map(mistake => {
    const { x, y } = dotOf(mistake).matrixTransform(toScreen);
    return { index: mistake.index, distance: Math.hypot(x - clientX, y - clientY) };
  }).sort((one, other) => one.distance - other.distance);
  if (nearest?.distance <= DOT_REACH) return showMistake(nearest.index);
  const { x } = new DOMPoint(clientX, 0).matrixTransform(toScreen.inverse());
  go(Math.round((shown.length - 1) * (x - PLOT.left) / (PLOT.right - PLOT.left)));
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
  m: byId("next-mistake").onclick = nextMistake,
};
document.onkeydown = event => {
  const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
};
byId("slider").oninput = event => go(Number(event.target.value));
byId("seat").onchange = event => sit(event.target.value ? Number(event.target.value) : null);
byId("graph").onclick = clickGraph;
byId("seat").append(...game.names.map((name, number) => new Option(`${name}’s view`, number)));
byId("felt").classList.toggle("priced", Boolean(game.mistakes));
byId("opinion").hidden = !game.policy;

const isReturn = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
[seat, wanted] = isReturn && JSON.parse(stored("sessionStorage", PLACE_KEY)) || [game.seat, 0];
sit(seat);
