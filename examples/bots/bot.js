// A whole bot: bezique evaluate "exec:node examples/bots/bot.js" greedy random
// It answers each line that has a view, and ignores the others. See docs/protocol.md.

const RANKS = "789JQKTA"; // lowest first: a ten beats a king

function beats(card, best, trump) {
  if (card[1] !== best[1]) return card[1] === trump;
  return RANKS.indexOf(card[0]) > RANKS.indexOf(best[0]);
}

// What it costs to part with a card. Kings, queens and the jack of diamonds may yet score.
function cost(card, view) {
  const mayScore = view.stock_size > 0 && ("KQ".includes(card[0]) || card === "JD");
  return RANKS.indexOf(card[0]) + (card[1] === view.trump ? 10 : 0) + (mayScore ? 8 : 0);
}

function choose(view) {
  if (view.phase === "declare") return view.legal[0]; // "pass" comes last
  const winners = view.best ? view.legal.filter((card) => beats(card, view.best[1], view.trump)) : [];
  const cards = winners.length ? winners : view.legal;
  return cards.reduce((a, b) => (cost(b, view) < cost(a, view) ? b : a));
}

// Many lines arrive together, and answering them in one write is much faster.
let unfinished = "";
process.stdin.setEncoding("utf8").on("data", (text) => {
  const lines = (unfinished + text).split("\n");
  unfinished = lines.pop();
  const moves = lines.map((line) => JSON.parse(line)).filter((message) => message.view);
  const answers = moves.map(({ id, view }) => JSON.stringify({ id, action: choose(view) }) + "\n");
  process.stdout.write(answers.join(""));
});
