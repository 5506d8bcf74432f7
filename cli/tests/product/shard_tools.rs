//! Tables with shards, as `loadgen`, `checker`, `topics` and `run` meet them.

use std::{collections::BTreeMap, fs};

use kafkatable::{Inc, Kind, Shards};
use kafkatable_log::Topic;

use crate::support::{Sandbox, Sharded, Table, block_on, wait_until};

#[test]
fn loadgen_checks_the_answers_and_the_watchers_of_every_shard() {
    let sharded = Sharded::on(Table::new().with_every(100), Kind::Counters, 2);
    let load = format!("loadgen {} -n 500 --watchers 2 --watch-interval 0s -o out", sharded.addresses().join(","));
    sharded.table.kafkatable(&load).exits(0);
    let summary = sharded.table.sandbox.summary("out");
    let count = |name: &str| summary["compared"][name].as_u64().unwrap();
    assert!(summary["verdict"] == "pass" && count("answers") >= 500 && count("updates") > 0, "{summary}");
    assert!(sharded.shards.iter().all(|shard| shard.span(Topic::Operations).end > 50));
}

#[test]
fn the_checker_audits_and_explains_all_shards_or_one() {
    let sharded = Sharded::new(Kind::Counters, 2);
    let (table, [first, second]) = (&sharded.table, [0, 1].map(|index| sharded.shards[index].key()));
    for (counter, key) in (1..).zip([&first, &second, &second]) {
        sharded.ask(&format!("inc {key} 5 --xid till:{counter}")).exits(0);
    }
    let ends = [0, 1].map(|index| sharded.shards[index].span(Topic::Operations).end);
    sharded.assert_audit_passes();
    assert_eq!(table.sandbox.summary("audit")["compared"]["records"], ends[0] + ends[1]);
    table.kafkatable(&format!("checker --shard 2/2 --replicas {} -o one", sharded.replicas[1].address)).exits(0);
    let compared = &table.sandbox.summary("one")["compared"];
    assert!(compared["records"] == ends[1] && compared["states"] == 1, "{compared}");
    table.kafkatable("checker --explain till:1 --shard 2/2").exits(3).says("is unknown");
    table.kafkatable("checker --shard 2/3").refuses("no log of shard 2/3");

    for (question, answer) in [
        ("--explain till:1", "ran once, at shard 1/2: offset 0"),
        ("--explain till:2", "ran once, at shard 2/2: offset 0"),
        ("--explain till:4", "has not run"),
        (&format!("--explain-key {first}"), "is 5 at the end of the log"),
        (&format!("--explain-key {second} --shard 2/2"), "is 10 at the end of the log"),
    ] {
        table.kafkatable(&format!("checker {question}")).exits(0).says(answer);
    }
    table.kafkatable(&format!("checker --explain-key {second} --shard 1/2")).refuses("belongs to shard 2/2");
}

#[test]
fn topics_creates_describes_trims_and_deletes_every_shard() {
    let table = Table::new();
    table.kafkatable("topics create --table strings --shards 2").exits(0).says("a table of strings in 2 shards");
    table.kafkatable("topics create --table strings --shards 3").refuses("--shard N/2");
    assert_eq!(table.existing().len(), 8);

    let mut sharded = Sharded::on(table, Kind::Strings, 2);
    for (shard, replica) in sharded.shards.iter().zip(&sharded.replicas) {
        replica.set(&shard.key(), "kept");
        (0..2).for_each(|_| _ = shard.await_snapshot(replica));
    }
    let described = sharded.table.kafkatable("topics describe").exits(0);
    described.says("stringOperations-1of2: offsets 0 to").says("by \"s1\": 1 key").says("by \"s2\": 1 key");
    sharded.table.kafkatable("topics trim --yes").exits(0);
    for index in 0..2 {
        assert!(sharded.shards[index].span(Topic::Operations).start > 0);
        sharded.kill(index);
        sharded.restart(index);
        assert_eq!(sharded.replicas[index].lookup(&sharded.shards[index].key()).as_deref(), Some("kept"));
    }
    sharded.replicas.clear();
    sharded.table.kafkatable("topics delete --yes").exits(0);
    wait_until("the topics to go", || sharded.table.existing().is_empty());
}

#[test]
fn a_restore_into_more_or_fewer_shards_keeps_every_key_and_first_answer() {
    let old = Sharded::new(Kind::Counters, 2);
    // Each client writes to several shards, and its last request is one that it may still retry.
    let (mut clients, mut retries) = ([(); 4].map(|()| old.client()), BTreeMap::new());
    let values: BTreeMap<_, _> = (1..=24).map(|number| (format!("key{number}"), number)).collect();
    for (turn, (key, &value)) in (0..clients.len()).cycle().zip(&values) {
        retries.insert(turn, (clients[turn].next_xid().clone(), key, value));
        assert_eq!(block_on(clients[turn].inc(key, value)).unwrap(), Inc::Applied { value });
    }
    let mut client = old.client();
    values.keys().for_each(|key| _ = block_on(client.inc(key, 100)).unwrap());
    old.table.kafkatable("export -o backup").exits(0);

    for count in [3, 1] {
        let table = Table::on(&old.table.kafka);
        old.table.restore_into(&table, "backup", &format!("--shards {count}")).exits(0);
        let new = Sharded::on(table, Kind::Counters, count);
        let mut client = new.client();
        for (xid, key, value) in retries.values().cloned() {
            client.resume_at(xid);
            assert_eq!(block_on(client.inc(key, value)).unwrap(), Inc::Applied { value }, "{key}");
        }
        let mut expected = vec![BTreeMap::new(); count];
        for (key, value) in &values {
            expected[Shards::new(count).unwrap().of_key(key).index()].insert(key.clone(), value + 100);
        }
        assert_eq!(new.scan::<i32>(), expected);
        new.shards.iter().zip(&new.replicas).for_each(|(shard, replica)| _ = shard.await_snapshot(replica));
        new.assert_audit_passes();
    }

    old.ask("inc late 1").exits(0);
    let table = Table::on(&old.table.kafka);
    old.table.restore_into(&table, "backup", "--shards 3").refuses("has grown since the export");
    assert!(table.existing().is_empty());
    old.table.restore_into(&table, "backup", "--shards 3 --accept-loss").exits(0);
}

#[test]
fn an_export_that_lacks_a_shard_is_not_restored() {
    let old = Table::new();
    old.kafkatable("topics create --shards 2").exits(0);
    old.kafkatable("export -o backup").exits(0);
    let (second, new) = (old.part(Kind::Counters, "2/2".parse().unwrap()), Table::on(&old.kafka));
    for topic in Topic::ALL {
        fs::remove_dir_all(old.sandbox.path(&format!("backup/{}-0", second.name(topic)))).unwrap();
    }
    old.restore_into(&new, "backup", "").refuses("the export lacks shard 2/2");
    assert!(new.existing().is_empty());
}

#[test]
fn a_run_of_sharded_strings_passes_under_all_faults_and_its_folder_checks_again() {
    let sandbox = Sandbox::new();
    let flags = "--table strings --shards 2 --faults all --strict -d 4s --seed 1 -c 16 --snapshot-every 100 -o out";
    sandbox.run(flags).exits(0);
    let summary = sandbox.summary("out");
    assert!(summary["compared"]["answers"] != 0 && summary["compared"]["snapshots"] != 0, "{summary}");
    assert!(["1", "2"].iter().all(|shard| !sandbox.rows(&format!("out/shard-{shard}/faults.csv")).is_empty()));
    sandbox.kafkatable("checker out --shard 2/2").exits(0).says("1 shard not checked");
    assert_eq!(sandbox.summary("out"), summary);
    sandbox.kafkatable("checker out --strict -o again").exits(0);
    for field in ["verdict", "operations", "compared", "rules"] {
        assert_eq!(sandbox.summary("again")[field], summary[field], "{field}");
    }
    wait_until("all processes to end", || sandbox.processes().is_empty());
}
