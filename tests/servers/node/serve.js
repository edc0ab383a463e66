'use strict';
// Serves lines of the form "ACTION MS". The reply is "START_NS END_NS RESULT", the last in JSON.

const net = require('node:net');
const readline = require('node:readline');
const fs = require('node:fs');

const neverSet = new Int32Array(new SharedArrayBuffer(4));

function callSites() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  const sites = new Error().stack.slice(1).filter((site) => site.getFileName() && !site.isAsync());
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
}

// Blocks, and returns V8's own trace of where. Both must be on one line.
function block(ms) {
  return Atomics.wait(neverSet, 0, 0, ms) && ms && callSites();
}

const commonActions = {
  ping: () => null,
  idle: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  nap: (ms) => Atomics.wait(neverSet, 0, 0, ms),
};

function serve(ownActions) {
  const actions = { ...commonActions, ...ownActions };
  const server = net.createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    readline.createInterface({ input: socket }).on('error', () => {}).on('line', async (line) => {
      const [name, ms] = line.split(' ');
      const start = process.hrtime.bigint();
      const result = await actions[name](Number(ms));
      socket.write(`${start} ${process.hrtime.bigint()} ${JSON.stringify(result ?? null)}\n`);
    });
  });
  server.listen(0, '127.0.0.1', () => fs.writeSync(1, `listening on ${server.address().port}\n`));
}

module.exports = { block, serve };
