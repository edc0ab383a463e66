'use strict';
// The Node side of the accuracy benchmark. "NAME MS" stalls in the function NAME for that long, and
// different work follows at once. "list" answers with the names.

const crypto = require('node:crypto');
const net = require('node:net');
const readline = require('node:readline');

const DECOY_MS = 3;
const neverSet = new Int32Array(new SharedArrayBuffer(4));
const text = 'lorem ipsum dolor sit amet '.repeat(2000);
const records = Array.from({ length: 2000 }, (_, id) => ({ id, name: `item ${id}`, price: id / 7 }));
let sink = 0;

function compute(end) {
  while (Date.now() < end) {
    for (let i = 0; i < 20000; i++) sink = (sink * 31 + i) | 0;
  }
}

function calls_fibonacci(n) {
  return n < 2 ? n : calls_fibonacci(n - 1) + calls_fibonacci(n - 2);
}

function calls(end) {
  while (Date.now() < end) sink = calls_fibonacci(20);
}

function closures(end) {
  while (Date.now() < end) {
    const factor = sink % 7;
    const closures_scale = (record) => ({ ...record, price: record.price * factor });
    const closures_compare = (a, b) => b.price - a.price;
    sink = records.map(closures_scale).sort(closures_compare)[0].id + 1;
  }
}

function regex(end) {
  while (Date.now() < end) sink = text.replace(/(\w+) (\w+)\s*$/g, '$2').length;
}

function json(end) {
  while (Date.now() < end) sink = JSON.parse(JSON.stringify(records)).length;
}

function hash(end) {
  while (Date.now() < end) sink = crypto.pbkdf2Sync('secret', 'salt', 2000, 32, 'sha256')[0];
}

function blocked(end) {
  Atomics.wait(neverSet, 0, 0, end - Date.now());
}

function decoy() {
  const end = Date.now() + DECOY_MS;
  while (Date.now() < end) {
    for (let i = 0; i < 5000; i++) sink = (sink * 17 + i) | 0;
  }
}

const stalls = { compute, calls, closures, regex, json, hash, blocked };

const server = net.createServer({ noDelay: true }, (socket) => {
  readline.createInterface({ input: socket }).on('line', (line) => {
    const [name, ms] = line.split(' ');
    if (name === 'list') {
      socket.write(`${Object.keys(stalls).join(' ')}\n`);
      return;
    }
    stalls[name](Date.now() + Number(ms));
    socket.write('ok\n');
    // The first runs before the loop polls again, and so still belongs to this iteration.
    setImmediate(() => setImmediate(decoy));
  });
});
server.listen(0, '127.0.0.1', () => console.log(`listening on ${server.address().port}`));
