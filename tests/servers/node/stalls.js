'use strict';
// A server with one action for each kind of stall. With the argument "worker" it runs in a worker.

const { execSync } = require('node:child_process');
const { pbkdf2Sync } = require('node:crypto');
const { Worker } = require('node:worker_threads');
const { block, serve } = require('./serve');

const NESTED_REPEAT = /^(a+)+$/;

function validate(text) {
  return NESTED_REPEAT.test(text);
}

function runCommand(ms) {
  execSync(`sleep ${ms / 1000}; true`);
}

function deriveKeys(ms) {
  const end = Date.now() + ms;
  while (Date.now() < end) pbkdf2Sync('secret', 'salt', 10000, 64, 'sha512');
}

function checksum(ms) {
  const end = Date.now() + ms;
  let sum = 0;
  do {
    for (let i = 0; i < 100000; i++) sum = (sum * 31 + i) | 0;
  } while (Date.now() < end);
  return sum;
}

// Small enough for the optimiser to inline.
function scramble(x) {
  for (let i = 0; i < 2000; i++) x = (x * 31 + i) | 0;
  return x;
}

function scrambleAll(ms) {
  const end = Date.now() + ms;
  let x = 0;
  do {
    for (let i = 0; i < 100; i++) x = scramble(x);
  } while (Date.now() < end);
  return x;
}

// Keeps the young generation turning over, under closures that are themselves young.
function churn(ms) {
  const end = Date.now() + ms;
  do {
    const makeGarbage = () => {
      let list = null;
      for (let i = 0; i < 200000; i++) list = { i, next: i % 100 ? list : null };
      return list;
    };
    Reflect.apply(makeGarbage, null, []);
  } while (Date.now() < end);
}

const retained = [];

function fillHeap() {
  for (let i = 0; i < 1500; i++) retained.push(Array.from({ length: 1000 }, (_, id) => ({ id })));
}

// Memory outside the heap counts towards a full collection, and costs next to nothing untouched.
function allocateBuffers(ms) {
  const end = Date.now() + ms;
  do {
    retained[0] = new ArrayBuffer(1 << 30);
  } while (Date.now() < end);
}

const DOCUMENT = `[${'0.12345678901234567,'.repeat(20000)}0]`;

function parseDocuments(ms) {
  const end = Date.now() + ms;
  do {
    JSON.parse(DOCUMENT);
  } while (Date.now() < end);
}

function descend(depth, ms) {
  return depth ? descend(depth - 1, ms) : checksum(ms);
}

// One call of each kind, each away from the first line of its function.
class Order {
  constructor(ms) {
    this.ms = ms;
    this.trace = this.total;
  }

  get total() {
    const { ms } = this;
    return block(ms);
  }
}

const shop = {};
shop.checkout = (ms) => {
  const order = new Order(ms);
  return order.trace;
};

function* orders(ms) {
  yield null;
  yield [ms].map(function place(each) {
    const checkout = shop.checkout;
    return checkout(each);
  })[0];
}

function lastOrder(ms) {
  const all = [...orders(ms)];
  return all[1];
}

async function nested(ms) {
  await null;
  return lastOrder(ms);
}

const actions = {
  match: (length) => validate(`${'a'.repeat(length)}!`),
  warmNested: () => { for (let i = 0; i < 200000; i++) lastOrder(0); },
  recurse: (ms) => descend(5000, ms),
  allocateBuffers, checksum, churn, fillHeap, nested, parseDocuments, deriveKeys, runCommand, scrambleAll,
};

if (process.argv[2] === 'worker') new Worker(__filename);
else serve(actions);
