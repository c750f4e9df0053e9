// Usage: node node.mjs JOB ADDRESS... Prints each server's median seconds for one Predict.
// The servers take turns, so that drift falls on all alike.
import assert from "node:assert";
import { promisify } from "node:util";
import { connect } from "../examples/node/connect.js";

const [job, ...addresses] = process.argv.slice(2);
const { model, rows, width, calls } = JSON.parse(job);
const numbers = Float64Array.from({ length: rows * width }, (_, index) => Math.sin(index));
const matrix = { width, packed: Buffer.from(numbers.buffer) };
const request = { model, table: { matrix }, packed: true };

const servers = addresses.map((address) => {
  const client = connect(address);
  return { client, predict: promisify(client.predict.bind(client)), laps: [] };
});
const warmUp = calls / 10;
for (let call = 0; call < warmUp + calls; call++) {
  for (const { predict, laps } of servers) {
    const started = performance.now();
    const reply = await predict(request);
    if (call >= warmUp) laps.push((performance.now() - started) / 1000);
    assert.equal(reply.values.packed.length, 8 * rows);
  }
}

const median = (laps) => laps.sort((a, b) => a - b)[laps.length >> 1];
console.log(JSON.stringify(servers.map(({ laps }) => median(laps))));
for (const { client } of servers) client.close();
