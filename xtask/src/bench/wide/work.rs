//! What is timed, a row on each line. `; ` joins the steps of a row.
//!
//! A step is `METHOD {params}`, `tool NAME {arguments}`, or else the arguments of a command. `home.rs` gives the `$` names
//! their values, but for `$NEW`, which is the thread that a step last made.

/// Work whose answer is the same size in any home.
pub const FLAT: &str = r#"
hub status
threads list
threads list --all
threads list --all --archived --limit 5
threads show $SHORT
threads show $ENDING
threads show Needle
threads export $SHORT
threads export $SHORT --format markdown
threads import $FILE --replace
threads handoff $SHORT --to claude
threads compact $SHORT --new tools
threads search zeppelin
threads search zeppelin --folder .
threads rewind $SHORT --to 2 --keep-files --yes; threads rewind $SHORT --undo --yes
run -a claude Hello
reply probe Again
jobs --limit 20
jobs --unfinished
status probe
status $JOB_ENDING
result probe
wait probe
logs probe
cancel probe
peers
send $LIVE Hello --wait
receipt $MESSAGE
trust
thread/list {}
thread/list {"sortKey":"updated_at","sortDirection":"asc"}
thread/list {"cwd":"$RARE"}
thread/list {"sectionId":"pinned"}
thread/list {"projectId":"rare"}
thread/list {"sourceKinds":["subAgentReview"]}
thread/list {"parentThreadId":"$SHORT"}
thread/list {"ancestorThreadId":"$SHORT"}
thread/list {"includedThreadIds":["$SHORT"]}
thread/loaded/list {}
thread/search {"searchTerm":"zeppelin"}
thread/attachmentOwner/list {"attachmentType":"worktree","identityKey":"none"}
getConversationSummary {"conversationId":"$LONG"}
project/list {}
thread/read {"threadId":"$LONG"}
thread/resume {"threadId":"$LONG","excludeTurns":true}; thread/unsubscribe {"threadId":"$LONG"}
thread/turns/list {"threadId":"$LONG"}
thread/turns/list {"threadId":"$LONG","itemsView":"full"}
thread/items/list {"threadId":"$LONG","turnId":"turn-40"}
thread/items/read {"threadId":"$LONG","turnId":"turn-40","itemIds":["item-1"]}
thread/timeline/list {"threadId":"$LONG"}
tieline/item/output/list {"threadId":"$LONG","turnId":"turn-40","itemId":"item-2"}
thread/searchOccurrences {"threadId":"$LONG","searchTerm":"con"}
thread/queue/list {"threadId":"$LONG"}
thread/goal/get {"threadId":"$LONG"}
thread/attachment/list {"threadId":"$LONG"}
thread/name/set {"threadId":"$LONG","name":"Long"}
thread/archive {"threadId":"$LONG"}; thread/unarchive {"threadId":"$LONG"}
thread/start {"model":"sonnet"}; thread/delete {"threadId":"$NEW"}
thread/fork {"threadId":"$SHORT"}; thread/delete {"threadId":"$NEW"}
tieline/job/list {"parent":"$SHORT"}
tieline/usage/read {"sinceMs":4000000000000,"withoutLimits":true}
tool read {"threadId":"$LONG","turn":40}
tool search {"text":"zeppelin"}
tool run {"agent":"claude","prompt":"Hello","background":true}; wait $NEW
tool reply {"threadId":"$NEW","prompt":"Again","background":true}; wait $NEW
tool cancel {"threadId":"$NEW"}
tool list {}
tool status {"threadId":"$JOB"}
tool wait {"threadIds":["$JOB"]}
tool peers {}
tool receipt {"id":"$MESSAGE"}
tool send {"to":"$SHORT","text":"Hello"}
tool thread_list {"scope":"all"}
tool thread_start {"prompt":"Hello"}; tool thread_wait {"threadIds":["$NEW"]}
tool thread_prompt {"threadId":"$NEW","prompt":"Again","wait":true}
tool thread_read {"threadId":"$NEW"}
"#;

/// Work that has to look at every thread, or at all of a long one.
pub const LINEAR: &str = r#"
threads list --all --limit 100000
threads sync --all
threads search $COMMON
threads search $COMMON --folder $RARE
threads search $COMMON --agent nobody
threads search $COMMON --since 1d
threads search $COMMON --before 2000-01-01
threads search c
threads show $LONG
threads export $LONG
threads export $LONG --format markdown
threads export --all -o /dev/null
threads handoff $LONG --to claude
threads rewind $LONG --to 2 --dry-run
usage --by day
thread/list {"searchTerm":"needle"}
thread/search {"searchTerm":"$COMMON"}
thread/searchOccurrences {"threadId":"$LONG","searchTerm":"zeppelin"}
tieline/thread/diff {"threadId":"$LONG"}
tieline/thread/statistics {"threadId":"$LONG"}
tool search {"text":"$COMMON"}
send $LONG Hello --wait
"#;

/// Linear work that writes, and must hold up no other thread's writes meanwhile.
pub const WRITING: &str = r#"
threads compact $LONG --new tools
thread/fork {"threadId":"$LONG","excludeTurns":true}; thread/delete {"threadId":"$NEW"}
threads rewind $LONG --to 2 --keep-files --yes; threads rewind $LONG --undo --yes
clean
"#;

/// Flat, and last, because it ends the connections.
pub const RESTART: &str = "hub stop; threads list";
