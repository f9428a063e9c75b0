//! ZCode Desktop's task index.

use rusqlite::Connection;

use super::*;

const TABLE: &str = "CREATE TABLE tasks (
    workspace_key, workspace_path, workspace_identity, task_id, title, task_status, provider, mode, model, created_at,
    updated_at, unread_at, pinned, archived, deleted, title_overridden, searchable_text, meta_json,
    PRIMARY KEY (workspace_key, task_id))";

fn index(env: &TestEnvironment, base: &str) -> Connection {
    let find = format!("name = 'data', variable = 'ZCODE_DATA_BASE_DIR', otherwise = '~/../{base}'");
    env.configure(&format!("find = [{{ {find} }}]"));
    env.write(&format!("{base}/.zcode/v2/tasks-index.sqlite"), "");
    let index = Connection::open(env.root.join(base).join(".zcode/v2/tasks-index.sqlite")).unwrap();
    index.execute_batch(TABLE).map(|()| index).unwrap()
}

/// Each row's title, status, and status in its JSON.
fn rows(index: &Connection) -> Value {
    let select = "SELECT json_group_array(json_array(title, task_status, meta_json ->> 'status')) FROM tasks";
    serde_json::from_str(&index.query_one(select, [], |row| row.get::<_, String>(0)).unwrap()).unwrap()
}

fn desktop_events(bridge: &mut Bridge, id: &str) -> Vec<String> {
    let page = bridge.attention(id);
    collect_field(&page["events"], "type")
        .into_iter()
        .filter(|kind| kind.starts_with("desktop"))
        .map(Into::into)
        .collect()
}

#[test]
fn the_row_follows_the_task_and_keeps_what_desktop_changed() {
    let env =
        create_environment(json!({"reactions": [{"when": "Now fail", "steps": [{"exit": 1}]}, {"steps": [done()]}]}));
    let index = index(&env, "moved");
    let mut bridge = Bridge::new(&env);
    bridge.run(json!({}));
    assert_eq!(rows(&index), json!([["t", "completed", "completed"]]));

    index.execute("UPDATE tasks SET title = 'renamed'", []).unwrap();
    bridge.call("continue", json!({"feedback": "Now fail."}));
    assert_eq!(desktop_events(&mut bridge, "t"), ["desktop_task_registered"]);
    assert_eq!(rows(&index), json!([["renamed", "error", "error"]]));

    // The scripted worker has one session, so this task finds a row that is not its own.
    bridge.run(json!({"task_id": "other"}));
    assert_eq!(rows(&index), json!([["renamed", "error", "error"]]));
}

#[test]
fn the_next_server_enters_what_ended_while_there_was_none() {
    let env = create_environment(build_script(json!([asks(), done()])));
    let index = index(&env, "home");
    Bridge::new(&env).call("task", json!({}));
    assert_completed(&env.answer(&env.json(&["wait", "t"]), &["allow"]));
    assert_ne!(rows(&index)[0][1], "completed");
    Bridge::new(&env).call("status", json!({}));
    assert_eq!(rows(&index), json!([["t", "completed", "completed"]]));
}

#[test]
fn an_index_of_another_shape_is_a_warning_and_stays_as_it_is() {
    let env = create_environment(build_script(json!([done()])));
    let index = index(&env, "home");
    index.execute("ALTER TABLE tasks DROP COLUMN pinned", []).unwrap();
    let mut bridge = Bridge::new(&env);
    assert_eq!(bridge.run(json!({}))["status"], "completed");
    assert_eq!(desktop_events(&mut bridge, "t"), ["desktop_task_index_warning"]);
    assert_eq!(rows(&index), json!([]));
}
