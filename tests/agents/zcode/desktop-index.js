// A stand-in for the database behind ZCode Desktop's sidebar.

import { DatabaseSync } from "node:sqlite";
import { Directory } from "../harness/scratch.js";

const SCHEMA = `
  PRAGMA journal_mode = WAL;
  CREATE TABLE tasks (
    workspace_key TEXT NOT NULL, workspace_path TEXT NOT NULL, workspace_identity TEXT, task_id TEXT NOT NULL,
    title TEXT NOT NULL, task_status TEXT, provider TEXT, mode TEXT NOT NULL, model TEXT,
    created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, unread_at INTEGER,
    pinned INTEGER NOT NULL, archived INTEGER NOT NULL, deleted INTEGER NOT NULL, title_overridden INTEGER NOT NULL,
    searchable_text TEXT NOT NULL, meta_json TEXT NOT NULL, added_by_a_later_desktop TEXT,
    PRIMARY KEY (workspace_key, task_id)
  ) STRICT`;

export const INDEX_FILE = ".zcode/v2/tasks-index.sqlite";

export class DesktopIndex {
  #home;

  /** Creates it, as only Desktop may. @param {Directory} home */
  constructor(home) {
    this.#home = home;
    this.#use((database) => database.exec(SCHEMA));
  }

  /** The only row, with its JSON parsed, once it has this status. @param {string | null} status */
  async rowOnce(status) {
    const rows = () => this.#use((database) => database.prepare("SELECT * FROM tasks").all());
    const directory = new Directory(this.#home.pathOf(".zcode/v2"));
    await directory.waitUntil(() => rows().length === 1 && rows()[0].task_status === status);
    const [row] = rows();
    return { ...row, meta_json: JSON.parse(String(row.meta_json)) };
  }

  /**
   * @template T
   * @param {(database: DatabaseSync) => T} action
   */
  #use(action) {
    using database = new DatabaseSync(this.#home.pathOf(INDEX_FILE), { timeout: 5000 });
    return action(database);
  }
}
