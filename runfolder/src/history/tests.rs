use std::fs;

use kafkatable_protocol::{Answer, Op, Outcome, Request, Value};

use super::*;

const CLEAN: &str = "client,counter,op,key,amount,replica,start_ns,end_ns,status,value\n\
                     c,1,inc,Key,-2,r1,10,20,deadline_exceeded,\n\
                     c,2,get,Key,,r2,30,40,ok,7\n";

fn rows(text: impl AsRef<[u8]>) -> Result<(Vec<String>, Ending), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let mut rows = Vec::new();
    let ending = read(file.path(), |attempt| {
        rows.push(format!("{attempt:?}"));
        Ok(())
    });
    ending.map(|ending| (rows, ending)).map_err(|error| error.reason)
}

fn written(attempts: &[Attempt<'_>]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(HEADER.as_bytes().to_vec());
    attempts.iter().for_each(|attempt| write(&mut writer, attempt).unwrap());
    writer.into_inner().unwrap()
}

fn awkward() -> Attempt<'static> {
    let request = Request { client: " =c,\"", counter: i32::MIN, key: "a\r\nb\0 ", op: Op::Inc(-1) };
    let result = Ok(Answer { outcome: Outcome::BelowZero, value: Some(Value::Count(120)), offset: Some(1234) });
    Attempt { request, replica: "r1", planned_ns: None, start_ns: 2, end_ns: 3, result }
}

#[test]
fn what_is_written_reads_back_exactly() {
    assert_eq!(rows(written(&[awkward()])), Ok((vec![format!("{:?}", awkward())], Ending::Whole)));
}

#[test]
fn a_lookup_keeps_an_empty_value_and_a_missing_key_apart() {
    let applied = Answer { outcome: Outcome::Applied, value: None, offset: Some(1) };
    let attempts = [
        (Op::Set(" 007,\"\n"), Ok(applied)),
        (Op::Set(""), Err(StatusCode::Unavailable)),
        (Op::Remove, Ok(Answer { outcome: Outcome::NotFound, ..applied })),
        (Op::Lookup, Ok(Answer::read(Value::Text(""), None))),
        (Op::Lookup, Ok(Answer::read(Value::Missing, Some(2)))),
    ]
    .map(|(op, result)| Attempt { request: Request { op, ..awkward().request }, result, ..awkward() });
    assert_eq!(rows(written(&attempts)), Ok((attempts.map(|it| format!("{it:?}")).into(), Ending::Whole)));

    let vague = "client,counter,op,key,replica,start_ns,end_ns,status,value\nc,1,lookup,k,r1,1,2,ok,\n";
    assert!(rows(vague).unwrap_err().contains("a lookup needs FOUND or NOT_FOUND"));
}

#[test]
fn a_row_cut_anywhere_is_left_out_and_never_misread() {
    let whole = written(&[awkward(); 2]);
    for length in written(&[awkward()]).len() + 3..whole.len() - 1 {
        assert_eq!(rows(&whole[..length]), Ok((vec![format!("{:?}", awkward())], Ending::CutShort)), "{length} bytes");
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let variants = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace("client,counter", "Client,COUNTER").replace(",ok,", ",OK,").replace("deadline_e", "DeadlineE"),
        format!("Client history, by key\n\n{}", CLEAN.replace('\n', "\n\n,,,,,,,,,\n")),
        CLEAN.replace(",7", ",7.0").trim_end().to_owned(),
    ];
    for variant in variants {
        assert_eq!(rows(&variant), rows(CLEAN), "{variant}");
    }
}

#[test]
fn what_cannot_be_read_exactly_is_refused_by_row_and_column() {
    let rounded = "c,1,get,k,,r1,1712345678901230000,1712345678909870000,ok,0\n".repeat(2);
    for (text, expected) in [
        (CLEAN.replace(",30,", ",1.2E+15,"), "row 3, column start_ns: \"1.2E+15\" has lost digits"),
        (format!("title\n{}", CLEAN.replace(",7", ",7.000")), "row 4, column value"),
        (CLEAN.replace(",7", ",3000000000"), "row 3, column value"),
        (CLEAN.replace(",ok,", ",success,"), "row 3, column status"),
        (CLEAN.replace("get,Key", "get,K,ey"), "row 3 has 11 cells"),
        (CLEAN.replace("end_ns", "finish"), "it lacks the column end_ns"),
        (CLEAN.replace(',', ", "), "the column key is padded"),
        (format!("{CLEAN}{rounded}"), "row 4, column start_ns: 1712345678901230000 was rounded"),
        (String::new(), "it has no header row"),
    ] {
        let reason = rows(&text).unwrap_err();
        assert!(reason.starts_with(expected), "{reason}");
    }
}

#[test]
fn a_coarse_clock_is_not_taken_for_rounding() {
    for times in ["1712345678901000000,1712345678909000000", "1712345678901234000,1712345678909876000"] {
        assert!(rows(format!("{CLEAN}{}", format!("c,1,get,k,,r1,{times},ok,0\n").repeat(9))).is_ok());
    }
}
