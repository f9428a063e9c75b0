// Which models the stand-in has, from ZCode's provider files and the client's account sync.

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { rig } from "./rig.js";

/** @typedef {{ providerId: string, modelId: string, options?: { reasoningLevel: string } }} Selection */

const LEVELS = ["low", "high", "max"];

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** @param {Selection} selection */
export const isAccountModel = ({ providerId }) => providerId.startsWith("account:");

/** The models named GLM reason; the others have no levels. @param {Selection} [selection] */
export function reasoningOf(selection) {
  if (!selection?.modelId.startsWith("GLM")) return undefined;
  return { levels: LEVELS.map((value) => ({ value, label: value })), defaultLevel: "max" };
}

export class Providers {
  /** @type {string[]} */
  #entitled = [];
  #accounts;
  #personal;
  #revision;
  #login;

  /** @param {string} script */
  constructor(script) {
    const { ZCODE_BUILTIN_PROVIDER_CONFIG_FILE: builtin, ZCODE_PERSONAL_PROVIDER_CONFIG_FILE: personal } = process.env;
    const data = join(process.env.ZCODE_DATA_BASE_DIR ?? homedir(), ".zcode", "v2");

    // Only the standalone runtime has a table beside it.
    const tablePath = builtin ?? join(dirname(script), "provider", "zcode-builtin.json");
    if (!existsSync(tablePath)) throw new Error(`Built-in Provider Config is missing: ${tablePath}`);
    const table = readJson(tablePath);
    this.#accounts = /** @type {any[]} */ (table.config.providerConfigRules.providerRules);

    // Unless it is given both files, ZCode works from a copy of the table, whose path no client knows.
    const pathInUse = builtin && personal ? builtin : join(data, "runtime", "provider", "zcode-builtin.json");
    this.#revision = `zcode-builtin:${table.revision}:${createHash("sha256").update(pathInUse).digest("hex")}`;

    const personalPath = personal ?? join(data, "provider_config.json");
    this.#personal = existsSync(personalPath) ? readJson(personalPath).config : {};
    this.#login = join(data, "credentials.json");
  }

  /** Takes the account's plan from the user's login, as only `--prompt` does. */
  useLogin() {
    if (existsSync(this.#login)) this.#entitled = [this.#accounts[0].providerId];
  }

  /** @param {any} params Of `provider/updateAccountConfig`. */
  sync({ revision, basedOnZCodeBuiltinRevision, providers, states }) {
    const ids = Object.keys(providers);
    if (basedOnZCodeBuiltinRevision !== this.#revision) {
      rig.violation(`account sync is based on ${basedOnZCodeBuiltinRevision}, not ${this.#revision}`);
    } else if (!this.#accounts.every(({ providerId }) => providers[providerId] && states[providerId])) {
      rig.violation("account sync leaves out an account provider");
    } else {
      this.#entitled = ids.filter((id) => providers[id].access.entitled && states[id]?.availability === "available");
    }
    return { receivedRevision: revision, providerCount: ids.length, status: "received" };
  }

  get catalog() {
    const personal = /** @type {any[]} */ (this.#personal.providerConfigRules?.providerRules ?? []);
    const accounts = this.#accounts.filter(({ providerId }) => this.#entitled.includes(providerId));
    return [...personal.filter(({ enabled }) => enabled), ...accounts].flatMap(({ providerId, providerName, config }) =>
      /** @type {string[]} */ (config.personalModelIds ?? config.builtinModelIds).map((modelId) => ({
        ref: { providerId, modelId },
        label: modelId,
        providerLabel: providerName,
        contextWindow: 200_000,
        maxOutputTokens: 32_000,
        reasoning: reasoningOf({ providerId, modelId }),
        properties: {},
      })),
    );
  }

  /** @param {Selection} [selection] */
  find(selection) {
    return this.catalog.find(
      ({ ref }) => ref.providerId === selection?.providerId && ref.modelId === selection?.modelId,
    );
  }

  /** @returns {Selection | undefined} */
  get defaultModel() {
    return (this.find(this.#personal.defaultModelSelection) ?? this.catalog[0])?.ref;
  }
}
