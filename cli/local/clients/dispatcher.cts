// A file of its own, so that the preload reads undici only when a process fetches.
module.exports = require("undici");
