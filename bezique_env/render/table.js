// Draws a frame, for the replay page and for the table at which a person plays. No rule is in it.

const byId = id => document.getElementById(id);
const SUITS = { S: "spades", H: "hearts", C: "clubs", D: "diamonds" }; // colours apart, as in a hand
const SYMBOLS = { S: "♠", H: "♥", C: "♣", D: "♦" };
const RANKS = { A: "ace", T: "ten", K: "king", Q: "queen", J: "jack", 9: "nine", 8: "eight", 7: "seven" };
const columns = rows => rows.flatMap(y => [[37, y], [63, y]]);
const PIPS = {
  7: [...columns([30, 70, 110]), [50, 50]],
  8: [...columns([30, 70, 110]), [50, 50], [50, 90]],
  9: [...columns([28, 56, 84, 112]), [50, 70]],
  T: [...columns([28, 56, 84, 112]), [50, 42], [50, 98]],
};

// A browser may refuse to store anything, and the pages work without it.
function stored(place, key, value) {
  try {
    if (value !== undefined) window[place].setItem(key, value);
    return window[place].getItem(key);
  } catch {
    return null;
  }
}

// Strings become text nodes, so a name can never be markup.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function set(node, attributes) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = set(document.createElementNS(byId("art").namespaceURI, tag), attributes);
  node.append(...children);
  return node;
}

const isCard = action => action.length === 2;
const rankOf = name => name[0].replace("T", "10");
const spoken = name => `${RANKS[name[0]]} of ${SUITS[name[1]]}`;
const spelt = action => isCard(action) ? rankOf(action) + SYMBOLS[action[1]]
  : action.replaceAll("_", " ").replace(/:(.)/, (_, suit) => ` in ${SUITS[suit]}`);
const capitalised = text => text.charAt(0).toUpperCase() + text.slice(1);
const labelOf = action => ({ pass: "Declare nothing", seven: "Exchange the seven" })[action] ?? capitalised(spelt(action));
// A move within a sentence: a card, or the words on a declaration's button.
const named = action => isCard(action) ? spelt(action) : `“${labelOf(action)}”`;
const forReaders = text => make("span", "unseen", text);
const forEyes = node => set(node, { "aria-hidden": true });

// A sentence in which each card is coloured, and is read aloud in words.
function prose(text) {
  return text.split(/((?:10|[AKQJ987])[♠♥♣♦])/).flatMap((piece, index) => {
    if (index % 2 === 0) return piece;
    const suit = Object.keys(SYMBOLS).find(letter => piece.endsWith(SYMBOLS[letter]));
    const name = piece.replace("10", "T")[0] + suit;
    return [forEyes(make("span", `chip ${suit}`, `${piece}\ufe0e`)), forReaders(spoken(name))];
  });
}

function pip(suit, x, y, size) {
  const turn = y > 70 ? 180 : 0;
  return shape("use", { href: `#${suit}`, transform: `translate(${x} ${y}) scale(${size / 100}) rotate(${turn})` });
}

function face([rank, suit]) {
  const twice = part => [part(), shape("g", { transform: "rotate(180 50 70)" }, part())];
  const letter = (x, y, width) => shape("text",
    { x, y, ...rank === "T" && { textLength: width, lengthAdjust: "spacingAndGlyphs" } }, rankOf(rank));
  const centre = rank === "A" ? [pip(suit, 50, 70, 48)]
    : rank in PIPS ? PIPS[rank].map(([x, y]) => pip(suit, x, y, 19))
    : [shape("rect", { x: 26, y: 11, width: 48, height: 118, rx: 2 }),
      ...twice(() => shape("use", { href: `#${rank}` })),
      shape("path", { d: "M26 70h48", stroke: "#dfa92c", "stroke-width": 2 })];
  const corner = () => shape("g", {}, letter(13.5, 26, 21), pip(suit, 13.5, 40, 18));
  return forEyes(shape("svg", { viewBox: "0 0 100 140" },
    shape("g", { class: "full" }, ...centre, ...twice(corner)),
    shape("g", { class: "plain" }, letter(25, 43, 40), pip(suit, 25, 68, 34),
      shape("g", { transform: "translate(18 36)" }, pip(suit, 50, 70, 46)))));
}

// `notes` are classes too, and are read aloud after the card's name.
function card(name, notes = [], tag = "div") {
  const node = make(tag, ["card", name[1], ...notes.map(note => note.replace(" ", "-"))].join(" "), face(name));
  node.dataset.card = name;
  return set(node, { ...tag === "div" && { role: "img" }, "aria-label": [spoken(name), ...notes].join(", ") });
}

const blank = kind => make("div", `card ${kind}`);
const slot = (node, kind = "") => make("div", `slot ${kind}`, node);
const order = name => Object.keys(SUITS).indexOf(name[1]) * 8 + "ATKQJ987".indexOf(name[0]);
const sorted = names => names.toSorted((one, other) => order(one) - order(other));

function hand({ cards, hidden, faceUp, drawn }, tag) {
  const newest = sorted(cards).lastIndexOf(drawn);
  const backs = Array.from({ length: hidden }, () => slot(blank("back"), "closed"));
  const slots = [
    ...backs,
    ...sorted(cards).map((name, index) => slot(card(name, index === newest ? ["just drawn"] : [], tag))),
    ...sorted(faceUp).map((name, index) => slot(card(name, ["face up"], tag), index ? "" : "apart")),
  ];
  const node = make("div", slots.length > 9 ? "hand many" : "hand", ...slots);
  node.style.setProperty("--half", Math.ceil(slots.length / 2));
  if (hidden) set(backs[0], { role: "img", "aria-label": `${hidden} hidden card${hidden > 1 ? "s" : ""}` });
  return node;
}

// With suits as symbols, so that even a long list can be shown whole.
function declarations(list) {
  const symbol = word => SYMBOLS[Object.keys(SUITS).find(letter => SUITS[letter] === word)];
  const short = list.replace(/ in (\w+)/g, (_, word) => `\u00a0${symbol(word)}\ufe0e`).replaceAll(" x", "\u00a0×");
  return [forEyes(make("span", "", short)), forReaders(`declared: ${list}`)];
}

// A longer name goes by its seat there, and its plate is the key.
const fitsUnderACard = name => name.length <= 9;

function place(seating, frame, seat, near, tag) {
  const { names, sides } = seating, held = frame.places[seat];
  const isPartner = seat !== near && (seat - near) % sides.length === 0;
  const roles = [!fitsUnderACard(names[seat]) && `seat ${seat}`, isPartner && "partner", seat === frame.dealer && "dealer"].filter(Boolean).join(", ");
  const score = make("b", "", frame.scores[seat % sides.length]);
  const node = make("section", seat === frame.mover ? "place moving" : "place",
    make("div", "plate", make("bdi", "", names[seat]), score, forReaders(" points "), make("small", "", roles)),
    hand(held, tag),
    make("div", "declared", ...held.declared ? declarations(held.declared) : []));
  return set(node, { id: `seat-${seat}`, "aria-label": names[seat] });
}

function trick(id, label, { names }, moves, winner) {
  const piles = names.map((_, index) => {
    if (index >= moves.length) return make("div", "pile", blank("empty"), make("small", ""));
    const [seat, name] = moves[index];
    const who = fitsUnderACard(names[seat]) ? names[seat] : `seat ${seat}`;
    return make("div", "pile", card(name, seat === winner ? ["winning"] : []), make("small", "", who));
  });
  return set(make("div", "", forEyes(make("h3", "", label)), make("div", "piles", ...piles)),
    { id, role: "group", "aria-label": label });
}

function stock({ stock, turnUp, trump }) {
  const pack = blank(stock > Boolean(turnUp) ? "back" : "empty");
  const trumps = trump ? [forEyes(make("span", `chip ${trump}`, `${SYMBOLS[trump]}\ufe0e`)),
    forReaders(SUITS[trump]), " trumps"] : ["no trumps"];
  return set(make("div", "", make("h3", "", stock ? `stock: ${stock}` : "no stock"),
    make("div", "piles", pack, turnUp ? card(turnUp, ["turned up"]) : ""), make("p", "", ...trumps)), { id: "stock" });
}

// Seat `near` sits at the bottom, and its cards are elements of the kind `tag`.
function drawTable(seating, frame, near, tag = "div") {
  const count = seating.names.length;
  const others = seating.names.slice(1).map((_, step) => place(seating, frame, (near + 1 + step) % count, near));
  byId("felt").dataset.players = count;
  byId("others").replaceChildren(...others);
  byId("middle").replaceChildren(stock(frame), trick("trick", "this trick", seating, frame.trick, frame.winner),
    trick("last-trick", "last trick", seating, frame.lastTrick, frame.lastWinner));
  byId("near").replaceChildren(place(seating, frame, near, near, tag));
}

// Of twins, the one face up is the one that would be played, and it lies last.
const cardOf = (root, action) => [...root.querySelectorAll("[data-card]")].findLast(node => node.dataset.card === action);

const ABOUT_COSTS = "Costs are estimates, made from what the player could see. "
  + "The figure after ± is the margin of error (95%).";

// What a move gave up against the best, from [mean, low, high]. A low end may have been cut at 0.
function priced([mean, , high]) {
  const error = Math.round(high - mean);
  return `${Math.round(mean)}${error ? `\u00a0±\u00a0${error}` : ""} point${Math.round(mean) === 1 && !error ? "" : "s"}`;
}
