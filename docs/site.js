// The search reads a leading dash as "without", so it would find nothing for a flag. It also
// takes each word as a prefix, so "a" would match half of the manual.
const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message, ...rest) {
  if (typeof message.data !== "string") return post.call(this, message, ...rest);
  const data = message.data.replace(/(^|\s)-+/g, "$1").replace(/\b(an?|the|to|of|in|on)\s/gi, "");
  return post.call(this, { ...message, data }, ...rest);
};
