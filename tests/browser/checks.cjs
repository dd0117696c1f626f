const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const { test } = require("node:test");

const path = (build) => require.resolve(`./target/${build}/test_browser.js`);

// A fresh instance, on a clock that jumps to each timer.
function start(t) {
  const clock = { now: 0, timers: [] };
  const { setImmediate } = globalThis;
  t.mock.method(performance, "now", () => clock.now);
  t.mock.method(globalThis, "setTimeout", (wake, millis) => {
    clock.timers.push(millis);
    setImmediate(() => { clock.now += millis; wake(); });
    return 0;
  });
  delete require.cache[path("wasm-js")];
  return { clock, wasm: require(path("wasm-js")) };
}

function run(build, call) {
  const script = `Promise.resolve(require(${JSON.stringify(path(build))}).${call}()).then(console.log)`;
  return spawnSync(process.execPath, ["-e", script], { encoding: "utf8" });
}

test("a retry waits with jitter until its deadline", async (t) => {
  const { clock, wasm } = start(t);
  const waits = [...(await wasm.waits_until_the_deadline())];
  assert.ok(waits.every((wait) => wait >= 500 && wait <= 1000), `${waits}`);
  assert.deepEqual(clock.timers, waits.map(Math.ceil));
  assert.ok(clock.now > 9000 && clock.now <= 10001, `${clock.now}`);
});

test("each instance draws its own jitter", async (t) => {
  const first = await start(t).wasm.waits_until_the_deadline();
  t.mock.restoreAll();
  assert.notEqual((await start(t).wasm.waits_until_the_deadline())[0], first[0]);
});

test("a timeout and a breaker work", async (t) => {
  const errors = await start(t).wasm.cut_and_then_refused();
  assert.deepEqual(errors, ["the attempt timed out", "the circuit breaker is open"]);
});

test("a date in Retry-After counts from the browser's clock, or is ignored without one", (t) => {
  const date = "Thu, 01 Jan 1970 00:01:00 GMT";
  t.mock.method(Date, "now", () => 15_000);
  assert.equal(start(t).wasm.seconds_until(date), 45);
  assert.equal(require(path("default")).seconds_until(date), undefined);
});

test("the real timer works, and so does futures-timer's own", () => {
  assert.equal(run("wasm-js", "third_try").stdout, "3\n");
  assert.equal(run("own-timer", "third_try").stdout, "3\n");
});

test("what cannot work names the feature", () => {
  assert.match(run("default", "third_try").stderr, /no timer on this target.*`wasm-js`/);
  assert.match(run("default", "waits_until_the_deadline").stderr, /no clock on this target.*`wasm-js`/);
  assert.match(run("wasm-js", "blocking").stderr, /retry an async function/);
});
