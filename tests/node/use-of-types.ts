// Compiled, never run. A line under @ts-expect-error fails the build if it compiles.
import type { components, paths } from "./sendledger.js";

type Schemas = components["schemas"];
type Send = paths["/v1/messages"]["post"];
type MessageRequest = Send["requestBody"]["content"]["application/json"];
type Message = Send["responses"][202]["content"]["application/json"];
type Problem = Send["responses"]["4XX"]["content"]["application/problem+json"];
type ListQuery = paths["/v1/messages"]["get"]["parameters"]["query"];

const text: MessageRequest = { channel: "sms", to: "+12025550142", text: "Hi" };
const receipt: MessageRequest = {
  channel: "email",
  to: "ada@example.com",
  cc: ["bob@example.com"],
  from: "Shop <shop@example.com>",
  template: "receipt",
  variables: { order: { lines: [{ price: 19.9 }] } },
  attachments: [{ filename: "receipt.pdf", content: "JVBERi0=" }],
  tags: { kind: "receipt" },
  metadata: { order: 17 },
  fallback: { channel: "sms", to: "+12025550142", text: "Your receipt is waiting" },
};
const batch: Schemas["BatchRequest"] = { messages: [text, { ...receipt, idempotency_key: "order-17" }] };
const headers: Send["parameters"]["header"] = { "Idempotency-Key": "order-17" };
const query: ListQuery = { to: "ada@example.com", limit: 10 };
const rebuild: Schemas["RebuildRequest"] = {};
const template: Schemas["TemplateRequest"] = { channel: "sms", text: "Code {{ code }}" };

function describe(item: Message | Problem): string {
  if ("state" in item) {
    const essential: boolean = item.essential;
    return `${item.state} ${item.reason?.code} ${essential} ${item.recipients.map((one) => one.role)}`;
  }
  return `${item.code}: ${item.detail}`;
}
const describeAll = (answer: Schemas["Batch"]) => [...answer.items.map(describe), answer.warnings.length];

// @ts-expect-error: `to` is required.
const noRecipient: MessageRequest = { channel: "sms", text: "Hi" };
// @ts-expect-error: there is no such channel.
const fax: MessageRequest = { channel: "fax", to: "+12025550142" };
// @ts-expect-error: there is no such field.
const misspelt: MessageRequest = { ...text, body: "Hi" };
// @ts-expect-error: `to` is one address.
const several: MessageRequest = { channel: "email", to: ["ada@example.com"] };
// @ts-expect-error: a tag's value is a string.
const numbered: MessageRequest = { ...text, tags: { order: 17 } };
// @ts-expect-error: a batch's items are checked too.
const badItem: Schemas["BatchRequest"] = { messages: [{ channel: "sms" }] };
// @ts-expect-error: there is no such filter.
const badQuery: ListQuery = { recipient: "ada@example.com" };
// @ts-expect-error: there is no such state.
const wasSent = (message: Message) => message.state === "sent";
// @ts-expect-error: `reason` may be null.
const reasonOf = (message: Message) => message.reason.code;
