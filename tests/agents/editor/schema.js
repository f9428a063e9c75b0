// Validates the messages of an ACP agent against the official SDK's schema for version 1.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";

const schema = JSON.parse(
  readFileSync(new URL(import.meta.resolve("@agentclientprotocol/sdk/schema/v1/schema.json")), "utf8"),
);
// The schema has keywords and formats for code generators, which are no part of JSON Schema.
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, "acp");

/**
 * The schema as a whole admits any params, as those of an extension. So each is validated against its method's own definition.
 * @param {string} method
 * @param {RegExp} role Matches the definition's name.
 * @param {unknown} value
 */
function assertFits(method, role, value) {
  const name = Object.keys(schema.$defs).find((name) => schema.$defs[name]["x-method"] === method && role.test(name));
  assert.ok(name, `version 1 has no ${role} for ${method}`);
  assertValid(`acp#/$defs/${name}`, value);
}

/**
 * @param {string} reference
 * @param {unknown} value
 */
function assertValid(reference, value) {
  assert.ok(ajv.validate(reference, value), `${JSON.stringify(value)} is no ${reference}: ${ajv.errorsText()}`);
}

/**
 * @param {any[]} received What the client sent on one connection.
 * @param {any[]} sent What the agent did.
 */
export function assertConforms(received, sent) {
  for (const message of sent) {
    assertValid("acp", message);
    if ("method" in message) {
      assertFits(message.method, "id" in message ? /Request$/ : /Notification$/, message.params);
    } else if ("error" in message) {
      assertValid("acp#/$defs/Error", message.error);
    } else {
      const request = received.find(({ id, method }) => method && id === message.id);
      assertFits(request.method, /Response$/, message.result);
    }
  }
}
