// What the stand-in accepts. As in ZCode, an unknown key is an error, and so is null for an optional field.

import { z } from "zod";

export const MODES = ["plan", "build", "edit", "yolo", "guarded", "auto"];

const strict = z.strictObject;
const name = z.string().trim().min(1);
const count = z.int().nonnegative();
const flag = z.boolean();
const mode = z.enum(MODES);
const workspace = strict({ workspacePath: name, workspaceKey: name });
const model = strict({ providerId: name, modelId: name, options: strict({ reasoningLevel: name }).optional() });
const pairs = z.array(strict({ name, value: z.string() }));
const mcpServer = z.union([
  strict({ name, command: name, args: z.array(z.string()), env: pairs }),
  strict({ name, type: z.enum(["http", "sse"]), url: name, headers: pairs }),
]);

/**
 * @param {z.ZodRawShape} required
 * @param {z.ZodRawShape} [optional]
 */
const object = (required, optional = {}) => strict(optional).partial().extend(required);

const id = z.union([z.string(), z.int()]);
const call = { params: z.unknown(), trace: z.looseObject({}) };
export const ENVELOPE = z.union([
  object({ method: name }, { id, ...call }),
  strict({ id, result: z.unknown().refine((result) => result !== undefined) }),
  strict({ id, error: object({ code: z.int(), message: name }, { data: z.unknown() }) }),
]);

const sessionId = name;
const tools = { toolAllowlist: z.array(name), toolDenylist: z.array(name), mcpServers: z.array(mcpServer) };
const command = { commandId: name, clientId: name, sessionId, issuedAt: count };

/** The params of each request that Reeve's adapter sends. ZCode has more. @type {Record<string, z.ZodType>} */
export const PARAMS = {
  "provider/updateAccountConfig": strict({
    revision: name,
    basedOnZCodeBuiltinRevision: name,
    providers: z.record(
      name,
      object(
        { access: strict({ type: z.literal("zhipu-account"), entitled: flag }) },
        { builtinModelIds: z.array(name) },
      ),
    ),
    states: z.record(
      name,
      object({ availability: z.enum(["available", "unavailable"]), entitled: flag }, { current: flag }).refine(
        (state) => !state.entitled || "current" in state,
        "an entitled provider needs `current`",
      ),
    ),
  }),
  "session/create": object(
    { workspace },
    {
      mode,
      persistence: z.enum(["immediate", "deferred"]),
      model,
      thoughtLevel: name,
      titleGenerationEnabled: flag,
      ...tools,
    },
  ),
  "session/resume": object({ sessionId }, { workspace, ...tools }),
  "session/setModel": object({ sessionId, model }, { persistAsWorkspaceLastUsed: flag }),
  "session/setMode": object({ sessionId, mode }),
  "session/subscribe": object(
    { sessionId, deliveryKind: z.literal("desktop-continuous") },
    { afterSeq: count, includeSnapshot: flag },
  ),
  "session/send": object(
    { sessionId, content: z.string() },
    { inputId: name, toolDenylist: z.array(name), modelSelection: model, attachments: z.array(z.looseObject({})) },
  ),
  "session/read": object({ sessionId }, { messageLimit: z.int().positive() }),
  "session/stop": object({ sessionId }),
  "session/close": object({ sessionId }),
  "v4/command": strict({ ...command, type: z.literal("stop"), payload: strict({}) }),
};

const preferences = object(
  { nativeSearchEnhancementsEnabled: flag },
  { memoryEnabled: flag, askUserQuestionAutoResolutionEnabled: flag },
);
export const PREFERENCES = {
  "3.18.0": preferences,
  "4.0.0": preferences.extend({
    agentAlwaysBackgroundEnabled: flag.optional(),
    totalTokensReminderEnabled: flag.optional(),
  }),
};

/** The result of each request to the client. Any other request must get an error. @type {Record<string, z.ZodType>} */
export const RESULTS = {
  // A client can learn the version only by trying the newer keys, so they fail an operation but are no violation.
  "session/requestRuntimePreferences": PREFERENCES["4.0.0"],
  "session/readReplyLanguage": strict({ language: name.nullable() }),
  "interaction/requestOfficialMcpAuthHeaders": strict({
    ok: z.literal(false),
    reason: z.literal("official_auth_unavailable"),
  }),
  "interaction/requestProviderRuntimeHeaders": z.union([
    strict({ headersApplied: z.literal(true), requestAuth: strict({ apiKey: name }) }),
    object({ headersApplied: z.literal(false) }, { errorMessage: name }),
  ]),
  // ZCode also takes `permissionUpdates`, but saves them beyond the task, so no reply here may have them.
  "interaction/requestPermission": object({ decision: z.enum(["allow", "deny"]) }, { reason: z.string() }),
  "interaction/requestUserInput": object(
    { action: z.enum(["accept", "decline", "cancel"]) },
    { content: z.looseObject({}), reason: z.string() },
  ),
};

/**
 * What is wrong with the value, if anything.
 * @param {z.ZodType} schema
 * @param {unknown} value
 */
export function complaint(schema, value) {
  const { error } = schema.safeParse(value);
  return error && z.prettifyError(error);
}
