// As much of DeepSeek Harness's plugin interface as the bundle uses. The bundle cannot import dsh's own packages.

export interface Context {
  on<Name extends keyof Events>(name: Name, listener: Events[Name], options?: { prepend: boolean }): () => void;
  /** What `start` returns is called when the plugin is unloaded. */
  effect(start: () => () => void): void;
  /** Calls `use` once these services exist. */
  inject(services: string[], use: (ctx: Context) => void): void;
  provide(name: string, service: unknown): void;
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
  logger: { warn(format: string, ...values: unknown[]): void };
  agents: { get(id: string): Agent | undefined; roots(): Agent[] };
  /** A guard runs after all `tools/pre-execute` listeners, and refuses a call by giving a reason. */
  tools: { guard(check: (call: ToolCall) => string | undefined): void };
  skills: { register(skill: { name: string; description: string; source: string; content: string }): void };
  systemPrompt: {
    section(section: PromptText): void;
    context(context: PromptText): void;
    variable(name: string, value: () => string): void;
  };
}

/** Those that not every profile or release has. */
export interface Services {
  headlessStartup: object;
  launchEnvironment: { getFrom(name: string, sources: string[]): { value: string } | undefined };
  userQuestions: {
    ask(request: { agent: Agent; questions: object[]; signal: AbortSignal }): Promise<{ answers: Answer[] }>;
  };
}

export interface Events {
  "agent/created"(event: { agent: Agent }): unknown;
  "agent/disposed"(event: { agent: Agent }): unknown;
  "agent/status"(event: { agent: Agent; status: Agent["status"] }): unknown;
  "agent/inbox/inserted"(event: { agent: Agent }): unknown;
  "agent/inbox/discarded"(event: { agent: Agent; message: Message }): unknown;
  "agent/error"(event: { agent: Agent; turn: number; error?: Error }): unknown;
  "session/event"(session: Agent["session"], event: { type: string; data: any }): unknown;
  "llm/stream"(request: { sessionId?: string; purpose?: string }, next: () => AsyncIterable<Chunk>): AsyncIterable<Chunk>;
  "system-prompt/assemble"(assembly: Assembly, context: unknown, next: () => Promise<Assembly>): Promise<Assembly>;
  "agent/pre-step"(event: { agent: Agent }, next: () => Promise<StepDecision>): Promise<StepDecision>;
  "agent/turn-stopping"(event: { agent: Agent; signal: AbortSignal }): unknown;
  "tools/pre-execute"(call: ToolCall, next: () => Promise<ToolDecision>): Promise<ToolDecision>;
  "tools/result"(call: ToolCall, result: ToolResult): unknown;
}

export interface Agent {
  /** Also the id of its session. */
  id: string;
  status: "running" | "idle";
  inbox?: { hasPending: boolean };
  session: { header: { id: string; cwd?: string; parentSession?: string; origin?: "subagent" } };
  /** Joins the next step of the running turn, or starts a turn. */
  steer(message: Message): void;
  /** Gets a turn of its own. */
  followup(message: Message): void;
}

export interface Message {
  id: string;
  role: "user";
  content: { type: "text"; text: string }[];
  source: { kind: string; form: "notice"; summary: string };
}

/** A template, in which an unknown `{{name}}` fails the turn. */
export interface PromptText {
  name: string;
  order: number;
  text: string;
}

export interface Answer {
  selected: string[];
  custom?: string;
}

export interface ToolCall {
  callId: string;
  name: string;
  arguments: any;
  agent?: Agent;
  signal: AbortSignal;
}

export interface ToolResult {
  isError: boolean;
  value?: any;
  error?: { message: string };
}

export type Chunk = { type: string; text?: string };
export type Assembly = { variables: Record<string, string> };
export type StepDecision = { kind: "enter"; messages: Message[] } | { kind: "reject" };
export type ToolDecision = { kind: "allow" } | { kind: "deny" | "ask"; reason: string };
