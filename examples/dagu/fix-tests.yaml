# `reeve run` as a step in Dagu: `dagu start fix-tests.yaml`. The step's exit code is the task's outcome.
description: Has an agent fix the failing tests in a worktree, and takes its changes only if the tests then pass.
working_dir: /srv/project # Your repository.

steps:
  # Nobody can answer a request here, so one that no rule settles is refused, and fails the step.
  - id: fix
    run: reeve run --id "fix-$DAG_RUN_ID" --worktree --timeout 30m --forbid tests --check "make test" --fix 2 "Make the tests pass."
    # One signal cancels the task, and the step ends when the worker's processes are gone.
    signal_on_stop: SIGTERM

  - id: apply
    depends: [fix]
    run: reeve apply "fix-$DAG_RUN_ID"
