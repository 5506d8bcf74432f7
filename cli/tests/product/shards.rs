//! Tables with shards, as their clients meet them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kafkatable::{
    Client, Inc, Kind, Op, Shard, Xid,
    client::{Code, Error, Options},
    live::Mirror,
};
use kafkatable_log::Topic;
use serde_json::{Value, json};

use crate::support::{KEY, PATIENCE, Port, Replica, Sharded, Table, block_on, eventually, wait_until};

/// One attempt may take all of the time, so a request that waits for a silent replica fails.
fn client_within(deadline: Duration, replicas: &[String]) -> Client {
    Client::with_options(replicas, Options { attempt_timeout: PATIENCE, deadline, tls: None }).unwrap()
}

#[test]
fn keys_land_where_the_published_vectors_say_whatever_the_order_of_the_replicas() {
    let sharded = Sharded::new(Kind::Counters, 4);
    let mut vectors = csv::Reader::from_reader(&include_bytes!("../../../proto/shard-vectors.csv")[..]);
    let mut expected = vec![BTreeMap::new(); 4];
    for row in vectors.deserialize::<BTreeMap<String, String>>().map(Result::unwrap) {
        expected[row["of_4"].parse::<usize>().unwrap() - 1].insert(row["key"].clone(), 3);
    }
    for (value, order) in (1..).zip([[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]]) {
        let mut client = Client::new(order.map(|index| &sharded.replicas[index].address)).unwrap();
        for key in expected.iter().flat_map(BTreeMap::keys) {
            assert_eq!(block_on(client.inc(key, 1)).unwrap(), Inc::Applied { value }, "{key}");
        }
    }
    for (replica, expected) in sharded.replicas.iter().zip(&expected) {
        assert_eq!(&BTreeMap::from_iter(replica.state_at(0).table), expected, "{}", replica.name);
    }
    assert_eq!(sharded.scan::<i32>(), expected);
    assert_eq!(sharded.ask("get a").exits(0).stdout, "3\n");
    assert!(matches!(block_on(sharded.client().scan("")), Err(Error::Sharded(_))));
}

#[test]
fn a_replica_with_another_count_or_none_is_refused_and_creates_nothing() {
    let plain = Table::new();
    let halved = Table::on(&plain.kafka).part(Kind::Counters, "1/2".parse().unwrap());
    for (table, others, advice) in [(&plain, &["1/2"][..], "no --shard"), (&halved, &["1/3", "1/1"], "--shard N/2")] {
        table.create();
        for other in others {
            table.part(Kind::Counters, other.parse().unwrap()).launch("r1", "").finish().refuses(advice);
        }
    }
    assert_eq!(plain.existing(), ["operations", "snapshot", "snapshotOrdering", "snapshotParts"]);
    let both = plain.existing().into_iter().flat_map(|name| [1, 2].map(|number| format!("{name}-{number}of2")));
    assert_eq!(halved.existing(), Vec::from_iter(both));
}

#[test]
fn a_shard_whose_topics_are_gone_does_not_start_empty_and_stops_no_other() {
    let table = Table::new();
    let [kept, lost] = ["1/2", "2/2"].map(|shard| table.part(Kind::Counters, shard.parse().unwrap()));
    kept.replica("r1").inc(&kept.key(), 4);
    Topic::ALL.into_iter().for_each(|topic| lost.delete_topic(topic));
    wait_until("the topics to go", || table.existing().len() == 4);
    lost.launch("r1", "").finish().refuses("is gone, though other shards of its table have records");
    assert_eq!(kept.replica("r1").get(&kept.key()), 4);
    assert_eq!(table.existing().len(), 4);
}

#[test]
fn shards_on_two_clusters_are_not_taken_for_one_table() {
    let tables = [Table::embedded(), Table::embedded()];
    let start = |table: &Table, shard: &str| {
        Replica::serving("r1", table.sandbox.spawn(&format!("replica {} r1 0 10 same. --shard {shard}", table.kafka)))
    };
    let replicas = [start(&tables[0], "1/2"), start(&tables[1], "2/2")];
    let scan = format!("scan --replicas {},{}", replicas[0].address, replicas[1].address);
    tables[0].sandbox.kafkatable(&scan).exits(2).says("of different tables").says("on the cluster");
}

#[test]
fn a_key_of_another_shard_is_refused_with_the_right_one() {
    let table = Table::new();
    let shard = table.part(Kind::Counters, "2/4".parse().unwrap());
    let replica = shard.replica("r1");
    for op in [Op::Inc(1), Op::Get] {
        let failure = replica.attempt(Xid::fresh().request("a", op)).unwrap_err();
        assert_eq!(failure.code, Code::FailedPrecondition);
        assert_eq!(failure.message, "the key belongs to shard 4/4, and this replica holds shard 2/4");
    }
    // A list that lacks the shard is no reason to wait.
    let inc = format!("inc a 1 --timeout 1h --replicas {}", replica.address);
    table.sandbox.kafkatable(&inc).refuses("none of the replicas that were given holds shard 4/4");
    assert!(shard.span(Topic::Operations).is_empty());
}

/// The first shard, which is listed first, goes away and comes back.
fn assert_fails_only_its_own_keys(stop: impl Fn(&mut Sharded), resume: impl Fn(&mut Sharded)) {
    let mut sharded = Sharded::new(Kind::Counters, 2);
    let [lost, kept] = [0, 1].map(|index| sharded.shards[index].key());
    let (short, long) = (Duration::from_millis(300), Duration::from_secs(10));
    let mut connected = client_within(long, &sharded.addresses());
    for key in [&lost, &kept] {
        assert_eq!(block_on(connected.inc(key, 1)).unwrap(), Inc::Applied { value: 1 });
    }
    stop(&mut sharded);

    let mut hasty = client_within(short, &sharded.addresses());
    wait_until("the live shard's answer", || block_on(hasty.get(&kept)).is_ok());
    let error = block_on(hasty.inc(&lost, 1)).unwrap_err();
    assert!(matches!(error, Error::ShardDown { shard, .. } if shard.number() == 1), "{error}");
    for (value, client) in (2..).zip([&mut connected, &mut client_within(long, &sharded.addresses())]) {
        assert_eq!(block_on(client.inc(&kept, 1)).unwrap(), Inc::Applied { value });
    }
    sharded.ask(&format!("inc {kept} 1")).exits(0).says("is 4");

    resume(&mut sharded);
    assert_eq!(eventually("the shard to be back", || block_on(hasty.get(&lost)).ok()), 1);
    assert_eq!(block_on(connected.get(&lost)).unwrap(), 1);
}

#[test]
fn a_killed_shard_fails_only_its_own_keys_until_it_is_back() {
    assert_fails_only_its_own_keys(|sharded| sharded.kill(0), |sharded| sharded.restart(0));
}

#[test]
fn a_paused_shard_fails_only_its_own_keys_until_it_is_back() {
    assert_fails_only_its_own_keys(
        |sharded| sharded.replicas[0].process.pause(),
        |sharded| sharded.replicas[0].process.resume(),
    );
}

#[test]
fn replicas_of_two_tables_are_refused_with_both_named() {
    let table = Table::new();
    let ours = table.part(Kind::Counters, "1/2".parse().unwrap());
    let theirs = Table::on(&table.kafka).part(Kind::Counters, "2/2".parse().unwrap());
    let replicas = [ours.replica("r1"), theirs.replica("r1")];
    let scan = table.sandbox.kafkatable(&format!("scan --replicas {},{}", replicas[0].address, replicas[1].address));
    scan.exits(2).says("of different tables").says(ours.prefix()).says(theirs.prefix());

    // On a busy machine one may be heard too late for the first request, but nothing is ever written to both.
    let mut client = Client::new(replicas.iter().map(|replica| &replica.address)).unwrap();
    let results = [&ours, &theirs].map(|shard| (shard, block_on(client.inc(&shard.key(), 1))));
    let (refused, _) = results.iter().find(|(_, result)| matches!(result, Err(Error::Mixed { .. }))).unwrap();
    assert!(refused.span(Topic::Operations).is_empty());

    let audit = table.kafkatable(&format!("checker --replicas {}", replicas[1].address));
    audit.exits(2).says(theirs.prefix()).says("but the log is of");
}

#[test]
fn a_second_whole_table_in_the_list_is_noticed_though_the_first_answers() {
    let table = Table::new();
    let other = Table::on(&table.kafka).of_strings();
    let replicas = [table.replica("r1"), other.replica("r1")];
    let get = format!("get k --replicas {},{}", replicas[0].address, replicas[1].address);
    wait_until("both to be heard in time", || table.sandbox.kafkatable(&get).contains("of different tables"));
}

#[test]
fn a_scan_prints_the_live_shards_and_names_the_dead_one() {
    let mut sharded = Sharded::new(Kind::Strings, 2);
    let other = sharded.shards[1].key();
    sharded.replicas[0].set(KEY, "red");
    sharded.replicas[1].set(&other, "green");
    let whole = sharded.ask("scan --format csv").exits(0).says("together they are not one moment");
    assert_eq!(whole.stdout, format!("key,value,offset,shard\napples,red,1,1\n{other},green,1,2\n"));

    sharded.kill(0);
    // The dead shard uses all of the time, so there is little, and on a busy machine too little for the live one.
    let partial = eventually("the live shard's keys", || {
        Some(sharded.ask("scan --format json --timeout 500ms").exits(2)).filter(|output| !output.stdout.is_empty())
    });
    let printed = partial.says("lacks the keys of some shards").says("no replica of shard 1/2").stdout;
    let printed: Value = serde_json::from_str(&printed).unwrap();
    let barrier = sharded.shards[1].span(Topic::Operations).end - 1;
    assert_eq!(printed, json!({"shard": 2, "shards": 2, "offset": barrier, "values": {other: "green"}}));
}

#[test]
fn a_mirror_of_all_shards_reaches_the_scans_state_through_a_failover() {
    let mut sharded = Sharded::new(Kind::Strings, 2);
    let spare = Port::reserve();
    let addresses = [sharded.addresses(), vec![spare.address.to_string()]].concat();
    let mut client = Client::with_options(&addresses, Options { deadline: PATIENCE, ..Options::default() }).unwrap();
    let keys: Vec<_> = (0..20).map(|number| format!("key{number}")).collect();
    keys.iter().for_each(|key| block_on(client.set(key, "old")).unwrap());
    let (mut watch, mut mirror) = (client.watch_as::<String>("", Duration::from_millis(10)), Mirror::default());
    let mut follow_until = |expected: Vec<BTreeMap<String, String>>| {
        let (expected, mut wholes) = (BTreeMap::from_iter(expected.into_iter().flatten()), BTreeSet::<Shard>::new());
        wait_until("the mirror to reach the scan", || {
            let update = block_on(async { tokio::time::timeout(PATIENCE, watch.next()).await }).unwrap().unwrap();
            wholes.extend(update.whole.then_some(update.shard));
            mirror.apply(update).unwrap();
            mirror.view().is_complete() && BTreeMap::from_iter(mirror.view().values().clone()) == expected
        });
        (expected.len(), wholes.into_iter().map(Shard::number).collect::<Vec<_>>())
    };
    assert_eq!(follow_until(sharded.scan()), (20, vec![1, 2]));

    // Keys go while the shard has no replica, so the watcher can only miss them in the next one's whole state.
    sharded.kill(0);
    let (removed, replaced) = keys.split_at(10);
    for shard in &sharded.shards {
        let own = removed.iter().filter(|key| shard.topics.shard().holds(key));
        let records: Vec<_> = own.map(|key| Xid::fresh().request(key, Op::Remove).to_record()).collect();
        assert!(!records.is_empty());
        shard.append(Topic::Operations, records);
    }
    sharded.replicas[0] = sharded.shards[0].replica_at("spare", &spare);
    replaced.iter().for_each(|key| block_on(client.set(key, "new")).unwrap());
    let (count, wholes) = follow_until(sharded.scan());
    assert!(count == 10 && wholes.contains(&1), "{count} {wholes:?}");
}
