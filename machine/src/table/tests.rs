use kafkatable_protocol::{
    Kind, Method, Op, Outcome, Request, Shard, Value,
    snapshot::{Header, Seal, View},
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn request(counter: i32, op: Op<&'static str>) -> Request<'static> {
    Request { client: "c", counter, key: "k", op }
}

fn run(table: &mut Table, request: Request<'_>) -> (Outcome, Option<i32>) {
    table.replay(table.next_offset(), &request.to_record());
    table.answer(request).map(|answer| (answer.outcome, answer.count())).unwrap()
}

fn effects(table: &mut Table, offset: i64, record: &[u8]) -> Vec<Effect> {
    let mut effects = Vec::new();
    table.apply(offset, record, |_, _, effect| effects.push(effect));
    effects
}

fn reloaded(table: &Table, detail: Detail) -> Table {
    let seal = Some(Seal { anchor: table.anchor(), every: 1, abridged: false });
    let bytes = table.freeze().encode(&Header { offset: table.offset(), seal, ..Header::default() }, detail);
    Table::load(table.kind(), &View::parse(&bytes).unwrap()).unwrap()
}

#[test]
fn a_refused_inc_creates_no_key_but_uses_its_counter() {
    let mut table = Table::new(Kind::Counters);
    assert_eq!(run(&mut table, request(i32::MIN, Op::Inc(-1))), (Outcome::BelowZero, Some(0)));
    assert_eq!((table.keys(), table.clients()), (0, 1));
    assert_eq!(run(&mut table, request(0, Op::Inc(0))), (Outcome::Applied, Some(0)));
    assert_eq!(table.keys(), 1);
    assert_eq!(run(&mut table, request(1, Op::Inc(i32::MAX))), (Outcome::Applied, Some(i32::MAX)));
    assert_eq!(run(&mut table, request(2, Op::Inc(1))), (Outcome::Overflow, Some(i32::MAX)));
    assert_eq!(run(&mut table, request(3, Op::Inc(i32::MIN))), (Outcome::BelowZero, Some(i32::MAX)));
}

#[test]
fn a_retry_gets_its_first_answer_and_any_other_use_of_the_xid_is_stale() {
    let mut table = Table::new(Kind::Counters);
    run(&mut table, request(5, Op::Inc(3)));
    run(&mut table, Request { client: "other", ..request(1, Op::Inc(10)) });
    assert_eq!(run(&mut table, request(5, Op::Inc(3))), (Outcome::Applied, Some(3)));
    assert_eq!(run(&mut table, request(5, Op::Inc(4))), (Outcome::Stale, None));
    assert_eq!(run(&mut table, request(4, Op::Inc(3))), (Outcome::Stale, None));
    assert_eq!(run(&mut table, request(4, Op::Get)), (Outcome::Unspecified, Some(13)));
    assert_eq!(table.answer(request(6, Op::Get)), None);
}

#[test]
fn after_a_snapshot_without_answers_a_retry_claims_nothing() {
    let mut table = Table::new(Kind::Counters);
    run(&mut table, request(5, Op::Inc(3)));
    assert_eq!(reloaded(&table, Detail::Counters).answer(request(5, Op::Inc(3))), Some(Answer::default()));
}

#[test]
fn a_resent_set_or_remove_changes_nothing_and_gets_its_first_answer() {
    let mut table = Table::new(Kind::Strings);
    let other = |counter, op| Request { client: "other", ..request(counter, op) };
    assert_eq!(run(&mut table, request(1, Op::Remove)).0, Outcome::NotFound);
    run(&mut table, other(1, Op::Set("")));
    assert_eq!(run(&mut table, request(1, Op::Remove)).0, Outcome::NotFound);
    assert_eq!(table.values.read("k").borrowed(), Value::Text(""));

    run(&mut table, request(2, Op::Set("a")));
    assert_eq!(run(&mut table, other(2, Op::Remove)).0, Outcome::Applied);
    assert_eq!(run(&mut table, request(2, Op::Set("a"))).0, Outcome::Applied);
    assert_eq!(run(&mut table, request(2, Op::Set("b"))).0, Outcome::Stale);
    assert_eq!((table.values.read("k").borrowed(), table.keys()), (Value::Missing, 0));
}

#[test]
fn a_request_for_the_other_kind_of_table_is_junk() {
    assert_eq!(effects(&mut Table::new(Kind::Strings), 0, &request(1, Op::Inc(1)).to_record()), []);
    assert_eq!(effects(&mut Table::new(Kind::Counters), 0, &request(1, Op::Set("1")).to_record()), []);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_restart_at_any_point_changes_no_answer(
        kind in prop::sample::select(&Kind::ALL[..]),
        steps in prop::collection::vec(("[ab]", -2..12, "[xy]", 0..6_usize, -4..5, "[pq]?", any::<bool>()), 0..60),
    ) {
        let (mut steady, mut restarted) = (Table::new(kind), Table::new(kind));
        let methods: Vec<_> = Method::ALL.into_iter().filter(|method| method.kind() == kind).collect();
        for (offset, (client, counter, key, choice, amount, value, restart)) in (0..).zip(&steps) {
            let op = Op::new(methods[choice % methods.len()], *amount, value.as_str());
            let request = Request { client, counter: *counter, key, op };
            let record = request.to_record();
            prop_assert_eq!(effects(&mut steady, offset, &record), effects(&mut restarted, offset, &record));
            if *restart {
                restarted = reloaded(&restarted, Detail::Answers);
            }
            let answers = [steady.answer(request).unwrap(), restarted.answer(request).unwrap()];
            prop_assert_eq!(answers[0].borrowed(), answers[1].borrowed());
        }
    }
}

#[test]
fn two_states_are_of_the_same_records_only_if_both_have_some_and_all_agree() {
    let of = |counters: &[i32]| {
        let mut table = Table::new(Kind::Counters);
        counters.iter().for_each(|&counter| _ = run(&mut table, request(counter, Op::Get)));
        table
    };
    let (loaded, mut passed) = (reloaded(&of(&[1, 3]), Detail::Answers), of(&[1, 3]));
    passed.pass(2);
    let others = [of(&[1, 3]), of(&[2, 3]), passed];
    assert_eq!(others.map(|other| loaded.is_of_same_records(&other)), [true, false, false]);
    assert!(!of(&[]).is_of_same_records(&of(&[])));
}

#[test]
fn a_new_shard_takes_its_own_keys_and_each_clients_later_request() {
    let shard: Shard = "1/2".parse().unwrap();
    let keys: Vec<_> = shard.shards().all().map(|shard| shard.own_key("k")).collect();
    let old = |counter, amount| {
        let mut table = Table::new(Kind::Counters);
        run(&mut table, Request { client: "other", key: &keys[1], ..request(1, Op::Inc(1)) });
        run(&mut table, Request { key: &keys[0], ..request(counter, Op::Inc(amount)) });
        table.freeze()
    };
    let mut new = Table::new(Kind::Counters);
    [old(5, 1), old(7, 2), old(7, 3), old(6, 4)].iter().for_each(|image| new.absorb(image, shard).unwrap());
    let answer = new.answer(Request { key: &keys[0], ..request(7, Op::Inc(2)) }).unwrap();
    assert_eq!((new.keys(), new.clients(), answer.outcome), (1, 2, Outcome::Applied));
}
