// Streams one job with the official JavaScript client, and prints each event as a line of JSON.
// Arguments: the folder that the client is installed in, the agent's URL, the binding, the job.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";

const [folder, url, binding, job] = process.argv.slice(2);
const require = createRequire(`${folder}/`);
const { SendMessageRequest, StreamResponse } = require("@a2a-js/sdk");
const sdk = require("@a2a-js/sdk/client");

function fetchImpl(resource, options = {}) {
  const headers = new Headers(options.headers);
  headers.set("Authorization", `Bearer ${process.env.PANEPAL_TOKEN}`);
  return fetch(resource, { ...options, headers });
}

const Transport = binding === "JSONRPC" ? sdk.JsonRpcTransportFactory : sdk.RestTransportFactory;
const factory = new sdk.ClientFactory({
  transports: [new Transport({ fetchImpl })],
  cardResolver: new sdk.DefaultAgentCardResolver({ fetchImpl }),
});
const client = await factory.createFromUrl(`${url}/`);
const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: job }] };
for await (const event of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
  console.log(JSON.stringify(StreamResponse.toJSON(event)));
}
