// What the app-server asks of its client, apart from decisions about tools.

import { randomUUID } from "node:crypto";
import { isAccountModel } from "./providers.js";
import { rig } from "./rig.js";
import { complaint, PREFERENCES } from "./schemas.js";
import { RpcError } from "./wire.js";

export class RemoteClient {
  #wire;

  /** @param {import("./wire.js").Wire} wire */
  constructor(wire) {
    this.#wire = wire;
  }

  /** Before create or resume returns. @param {string} sessionId */
  async prepareSession(sessionId) {
    await this.#preferences(sessionId, "runtime-materialization");
    await this.#wire.ask("interaction/requestOfficialMcpAuthHeaders", { requestId: randomUUID() });
    await this.#wire.ask("subagents/readRuntimeConfig", { sessionId });
  }

  /** After a prompt is accepted and before its turn starts. @param {string} sessionId */
  async prepareInput(sessionId) {
    await this.#preferences(sessionId, "user-execution");
    if (rig.settings.version === "4.0.0") await this.#wire.ask("session/readReplyLanguage", { sessionId });
  }

  /** @param {import("./turn.js").Turn} turn */
  async authorise(turn) {
    const { planKey, storedSecret } = rig.settings;
    for (const operation of ["decrypt", "encrypt"]) {
      const params = { requestId: randomUUID(), operation, value: storedSecret };
      await this.#wire.ask("interaction/requestCredentialCipher", params);
    }

    const { sessionId, workspace, model } = turn.session.stored;
    if (!model || !isAccountModel(model)) return;
    const reply = await this.#wire.ask("interaction/requestProviderRuntimeHeaders", {
      requestId: randomUUID(),
      sessionId,
      turnId: turn.id,
      workspace,
      modelSelection: model,
      providerId: model.providerId,
      reason: "model-request",
    });
    if (!reply?.headersApplied) throw new RpcError(-32031, reply?.errorMessage ?? "No headers were applied.");
    // Some providers quote the key that they refuse.
    const { apiKey } = reply.requestAuth;
    if (apiKey !== planKey) throw new Error(`401 Unauthorized: invalid API key ${apiKey}`);
  }

  /** @type {import("./turn.js").Client["decide"]} */
  decide = (method, params, signal) => this.#wire.insist(method, params, signal);

  /**
   * @param {string} sessionId
   * @param {string} scope
   */
  async #preferences(sessionId, scope) {
    const reply = await this.#wire.ask("session/requestRuntimePreferences", { sessionId, scope });
    const problem = reply && complaint(PREFERENCES[rig.settings.version], reply);
    if (problem) throw new Error(problem);
    if (reply?.askUserQuestionAutoResolutionEnabled !== false) {
      rig.violation("with these preferences, questions answer themselves after five minutes");
    }
  }
}
