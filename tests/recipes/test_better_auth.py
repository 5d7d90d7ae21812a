"""examples/better-auth.mjs on the real better-auth."""

import json
from pathlib import Path

from tests.support.lossy import lossy_api
from tests.support.service import ADA, PHONE, body, elapsed

RECIPE = (Path(__file__).parents[2] / "examples" / "better-auth.mjs").read_text()
# Signs in each way, and prints the secrets that worked.
VISITOR = """
import assert from "node:assert";
import { betterAuth } from "better-auth";
import { memoryAdapter } from "better-auth/adapters/memory";

const { INBOX, EMAIL: address, PHONE: phone } = process.env;
const baseURL = "http://127.0.0.1";
const tables = { user: [], session: [], account: [], verification: [] };
const auth = betterAuth({
  baseURL,
  secret: randomUUID(),
  database: memoryAdapter(tables),
  telemetry: { enabled: false },
  logger: { disabled: true },
  ...sendledgerOptions,
  emailAndPassword: {
    ...sendledgerOptions.emailAndPassword,
    password: { hash: async (text) => text, verify: async (given) => given.hash === given.password },
  },
});
const { api } = auth;
const headers = new Headers();
const secrets = [];
async function received(pattern) {
  const { items } = await (await fetch(INBOX)).json();
  secrets.push(items.at(-1).text.match(pattern)[1]);
  return secrets.at(-1);
}

await api.signUpEmail({ body: { name: "Ada", email: address, password: "correct horse" } });
await api.sendVerificationEmail({ body: { email: address } });
await api.verifyEmail({ query: { token: await received(/token=([^&]+)/) } });
assert(tables.user[0].emailVerified);

await api.sendVerificationOTP({ body: { email: address, type: "sign-in" } });
assert((await api.signInEmailOTP({ body: { email: address, otp: await received(/(\\d{6})/) } })).token);

await api.signInMagicLink({ body: { email: address }, headers });
assert((await api.magicLinkVerify({ query: { token: await received(/token=([^&]+)/) }, headers })).token);

tables.user[0].phoneNumber = phone;
await api.sendPhoneNumberOTP({ body: { phoneNumber: phone } });
const code = await received(/(\\d{6})/);
assert((await api.verifyPhoneNumber({ body: { phoneNumber: phone, code } })).token);

await api.requestPasswordReset({ body: { email: address } });
const token = await received(/reset-password\\/([^?]+)/);
assert((await api.resetPassword({ body: { token, newPassword: "battery staple" } })).status);
console.log(JSON.stringify(secrets));
"""


def secrets_used(node, service, recipe, url):
    variables = {"SENDLEDGER_URL": url, "INBOX": f"{service.url}/_dev/inbox", "EMAIL": ADA, "PHONE": PHONE}
    return json.loads(node(recipe + VISITOR, **variables))


def test_the_recipe_signs_in_each_way_though_an_answer_is_lost(service, node):
    with lossy_api(service) as api:
        api.lose_next_reply()
        secrets_used(node, service, RECIPE, api.url)
    messages = service.items()[::-1]
    assert (api.lost, len(service.simulator.inbox)) == (1, 5)
    assert [elapsed(one["expires_at"]) for one in messages] == [3600, 300, 300, 300, 3600]
    assert all(one["essential"] and one["sensitive"] for one in messages)


def test_no_secret_is_served_from_mail_that_is_not_marked(service, node):
    secrets = secrets_used(node, service, RECIPE.replace("essential: true", ""), service.url)
    for message, secret in zip(service.items()[::-1], secrets, strict=True):
        text = body(service.http.get(service.path(message, "content")))["text"]
        assert "[hidden]" in text
        assert not any(part in text for part in secret.split("."))
