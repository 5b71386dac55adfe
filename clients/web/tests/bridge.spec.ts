// The WebSocket and the site's guards, without a browser.

import { once } from "node:events";
import { get } from "node:http";
import { GetStatusResponseSchema, WatchStatusResponseSchema } from "@api/acquisition";
import { BridgeRequestSchema, type BridgeResponse, BridgeResponseSchema } from "@api/bridge";
import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { expect } from "@playwright/test";
import WebSocket from "ws";
import { type Lab, test } from "./lab";

const GET_STATUS = "/halfturn.v1.AcquisitionService/GetStatus";
const WATCH_STATUS = "/halfturn.v1.AcquisitionService/WatchStatus";
const EVERY_10_MS = Uint8Array.of(0x0a, 5, 0x10, 0x80, 0xad, 0xe2, 0x04);

class Client {
  readonly socket: WebSocket;
  private readonly received: BridgeResponse[] = [];

  constructor(lab: Lab) {
    this.socket = new WebSocket(`ws://${lab.http}/rpc`, { origin: `http://${lab.http}` });
    this.socket.on("message", (data: Buffer) => {
      this.received.push(fromBinary(BridgeResponseSchema, data));
    });
  }

  static async open(lab: Lab) {
    const client = new Client(lab);
    await once(client.socket, "open");
    return client;
  }

  send(call: number, action: MessageInitShape<typeof BridgeRequestSchema>["action"]) {
    this.socket.send(toBinary(BridgeRequestSchema, create(BridgeRequestSchema, { call, action })));
  }

  start(call: number, method: string, credit: number, request = new Uint8Array()) {
    this.send(call, { case: "start", value: { method, credit, request } });
  }

  responses(id: number) {
    return this.received.flatMap(({ call, content }) =>
      call === id && content.case === "response" ? [content.value] : [],
    );
  }

  end(id: number) {
    return this.received.flatMap(({ call, content }) =>
      call === id && content.case === "end" ? [content.value] : [],
    )[0];
  }

  async closure() {
    const [code, reason] = await once(this.socket, "close");
    return `${code} ${reason}`;
  }
}

/** The HTTP status with which the lab's daemon answers these headers. */
function answer(lab: Lab, path: string, headers: Record<string, string>) {
  return new Promise((resolve, reject) => {
    const request = get(`http://${lab.http}${path}`, { headers, agent: false });
    const settle = ({ statusCode }: { statusCode?: number }) => {
      resolve(statusCode);
      request.destroy();
    };
    request.on("response", settle).on("error", reject);
    request.on("upgrade", (response, socket) => {
      socket.destroy();
      settle(response);
    });
  });
}

const UPGRADE = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

test("only a known Host gets the viewer, and only its own Origin a socket", async ({ lab }) => {
  await lab.serve("--allow-host Beamline.example");
  for (const [host, known] of [
    [lab.http, true],
    ["localhost:9000", true],
    ["[::1]:9000", true],
    ["beamline.example", true],
    ["elsewhere.example:7181", false],
    ["localhost.elsewhere.example", false],
    ["127.0.0.1.elsewhere.example", false],
  ] as const) {
    expect(await answer(lab, "/", { host }), host).toBe(known ? 200 : 403);
    const headers = { ...UPGRADE, host, origin: `http://${host}` };
    expect(await answer(lab, "/rpc", headers), host).toBe(known ? 101 : 403);
    expect(await answer(lab, "/healthz", { host }), host).toBe(200);
  }
  for (const origin of ["http://elsewhere.example", "http://127.0.0.1:1", "null"]) {
    expect(await answer(lab, "/rpc", { ...UPGRADE, origin }), origin).toBe(403);
  }
  expect(await answer(lab, "/rpc", UPGRADE)).toBe(403);
  expect(await answer(lab, "/rpc", {})).toBe(426);
  expect(await answer(lab, "/absent.js", {})).toBe(404);
});

test("any method can be called, and ends with its status", async ({ lab }) => {
  await lab.serve();
  const client = await Client.open(lab);
  client.start(1, GET_STATUS, 2);
  client.start(2, "/grpc.health.v1.Health/Check", 2);
  client.start(3, "/halfturn.v1.ReconstructionService/ReconstructSlice", 2);
  client.start(4, "/halfturn.v1.AcquisitionService/Absent", 2);
  client.start(5, "no\nmethod", 2);
  client.start(6, WATCH_STATUS, 2, Uint8Array.of(0xff));
  client.start(7, "/halfturn.v1.ReconstructionService/ListJobs", 2);

  const codes = () => [1, 2, 3, 4, 5, 6, 7].map((call) => client.end(call)?.code);
  await expect.poll(codes).toEqual([0, 0, 9, 12, 3, 13, 0]);
  const { status } = fromBinary(GetStatusResponseSchema, client.responses(1)[0]);
  expect(status?.sources[0].endpoint).toBe(lab.endpoint);
  expect(client.end(3).message).toBe(status?.notReady);
  expect(client.responses(7).map((bytes) => bytes.length)).toEqual([0]);
});

test("a call sends only what it has credit for, and nothing piles up", async ({ lab }) => {
  await lab.serve();
  const client = await Client.open(lab);
  client.start(1, WATCH_STATUS, 3, EVERY_10_MS);
  await expect.poll(() => client.responses(1).length).toBe(3);
  client.start(2, WATCH_STATUS, 30, EVERY_10_MS);
  await expect.poll(() => client.responses(2).length).toBe(30);
  expect(client.responses(1)).toHaveLength(3);

  client.send(1, { case: "credit", value: 2 });
  await expect.poll(() => client.responses(1).length).toBe(5);
  const time = (bytes: Uint8Array) => {
    const { seconds = 0n, nanos = 0 } =
      fromBinary(WatchStatusResponseSchema, bytes).status?.readTime ?? {};
    return Number(seconds) + nanos / 1e9;
  };
  // One response was waiting to be written. The next is fresh.
  expect(time(client.responses(1)[4])).toBeGreaterThan(time(client.responses(2)[29]));
});

test("calls are limited, and end with a cancellation or the socket", async ({ lab }) => {
  await lab.serve();
  const streams = async () => (await lab.status()).usage.open_streams;
  const client = await Client.open(lab);
  for (let call = 1; call <= 65; ++call) client.start(call, WATCH_STATUS, call % 3);
  await expect.poll(() => client.end(65)?.message).toContain("64 open calls");
  await expect.poll(streams).toBe(64);

  for (let call = 1; call <= 10; ++call) client.send(call, { case: "cancel", value: {} });
  await expect.poll(streams).toBe(54);
  client.socket.terminate();
  await expect.poll(streams).toBe(0);

  // The lab requires a clean exit, here with a call that stands still.
  (await Client.open(lab)).start(1, WATCH_STATUS, 0);
  await expect.poll(streams).toBe(1);
});

test("a bad message closes its socket, and no other", async ({ lab }) => {
  await lab.serve();
  const [good, garbled, long, twice] = await Promise.all([1, 2, 3, 4].map(() => Client.open(lab)));
  const closures = Promise.all([garbled, long, twice].map((client) => client.closure()));
  garbled.socket.send(Uint8Array.of(0xff, 0xff));
  long.socket.send(new Uint8Array(65537));
  twice.start(1, WATCH_STATUS, 1);
  twice.start(1, WATCH_STATUS, 1);

  expect(await closures).toEqual([
    "1008 a message must be a halfturn.v1.BridgeRequest",
    "1009 ",
    "1008 call 1 is already open",
  ]);
  good.start(1, GET_STATUS, 2);
  await expect.poll(() => good.end(1)?.code).toBe(0);
});

test("sockets are limited, and a place that is left can be taken", async ({ lab }) => {
  await lab.serve();
  const clients = await Promise.all(Array.from({ length: 64 }, () => Client.open(lab)));
  const another = () => answer(lab, "/rpc", { ...UPGRADE, origin: `http://${lab.http}` });
  expect(await another()).toBe(503);
  expect(await answer(lab, "/healthz", {})).toBe(200);
  clients[0].socket.close();
  await expect.poll(another).toBe(101);
});

test("a long drag, which starts and cancels many calls, leaves none behind", async ({ lab }) => {
  await lab.serve();
  await lab.scan();
  const client = await Client.open(lab);
  for (let call = 1; call <= 300; ++call) {
    client.start(call, "/halfturn.v1.ReconstructionService/WatchSlice", 2);
    if (call % 3 === 0) await once(client.socket, "message");
    client.send(call, { case: "cancel", value: {} });
  }
  client.start(301, GET_STATUS, 2);
  await expect.poll(() => client.end(301)?.code).toBe(0);
  await expect
    .poll(async () => (await lab.status()).usage)
    .toMatchObject({ open_streams: 0, watched_slices: 0 });
});
