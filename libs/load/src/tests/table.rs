use serde_json::{Value, json};

use super::server::Server;
use super::{load, load_into};

/// Loads the cells as one column of a table, and returns their values and the column's type.
#[track_caller]
fn column(cells: &[&str], options: &[&str], messages: &[&str]) -> Value {
    let rows: String = cells.iter().map(|cell| format!("x,\"{cell}\"\n")).collect();
    let server = Server::start(|_| {});
    let loaded = load_into(&server, &[format!("k,v\n{rows}").as_bytes()], options);
    let values: Value = loaded.says(messages).as_array().unwrap().iter().map(|row| row["v"].clone()).collect();
    json!([server.state.lock().mapping.as_ref().unwrap()["properties"]["v"]["type"], values])
}

#[test]
fn tables_as_people_save_them_load_the_same() {
    let expected = json!([{"name": "Bond, J", "code": "007", "fee": 1.5}, {"name": "two\nlines", "fee": 20.0}]);
    for (file, messages) in [
        ("name,code,fee\n\"Bond, J\",007,1.5\n\"two\nlines\",,20\n", &[][..]),
        ("\u{FEFF}name,code,fee\r\n\r\n\"Bond, J\",007,1.5\r\n,,\r\n\"two\r\nlines\",,20", &[]),
        ("name;code;fee;\rBond, J;007;1,5;\r\"two\rlines\";;20;\r", &[]),
        ("name\t code \tfee\nBond, J\t007\t 1.5\nname\t code \tfee\n\"two\nlines\"\t\t20\t\n", &[]),
        ("sep=|\nname|code|fee\nBond, J|007|1.5\n\"two\nlines\"||20\n", &[]),
        ("Agents,,\n\nname,code,fee\n\"Bond, J\",007,1.5\n\"two\nlines\",,20\n", &["line 1: skipped as a title"]),
    ] {
        assert_eq!(*load(file, &[]).says(messages), expected, "{file}");
    }
}

#[test]
fn a_column_has_one_type_whatever_comes_first() {
    let as_text = ["line 3: [01234] in column [v] is not of a kind"];
    assert_eq!(column(&["12345", "01234"], &[], &as_text), json!(["text", ["12345", "01234"]]));
    assert_eq!(column(&["2024-01-02", "soon"], &[], &["[soon]"]), json!(["text", ["2024-01-02", "soon"]]));
    assert_eq!(column(&["1", "-.5", "2e-3"], &[], &[]), json!(["double", [1.0, -0.5, 0.002]]));
    assert_eq!(column(&["N/A", "0", "-7"], &[], &["[N/A] in column [v] is taken"]), json!(["long", [null, 0, -7]]));
    assert_eq!(column(&["TRUE", "false"], &[], &[]), json!(["boolean", [true, false]]));
    for text in
        ["007", "+4420", "12E3", "1.2.3", "1,23,4", "99999999999999999999", "1.0e999", "2024-03", "NA", "1/2/24"]
    {
        assert_eq!(column(&[text], &[], &[]), json!(["text", [text]]));
    }
    let two_files = load_into(&Server::start(|_| {}), &[b"a,b\n1,2", b"b,a\nx,1.5"], &[]);
    assert_eq!(*two_files.says(&["b, line 2: [x]"]), json!([{"a": 1.0, "b": "2"}, {"a": 1.5, "b": "x"}]));
}

#[test]
fn numbers_follow_the_mark_that_their_column_shows() {
    assert_eq!(column(&["1,234", "5.25"], &[], &[]), json!(["double", [1234.0, 5.25]]));
    assert_eq!(column(&["1.234", "5,25"], &[], &["[5,25]"]), json!(["double", [1234.0, 5.25]]));
    assert_eq!(column(&["1,234", "5"], &[], &["in two ways"]), json!(["text", ["1,234", "5"]]));
    assert_eq!(column(&["1,234"], &["--decimal-mark", "point"], &[]), json!(["long", [1234]]));
    assert_eq!(column(&["1,234"], &["--decimal-mark", "comma"], &[]), json!(["double", [1.234]]));
    assert_eq!(column(&["1.234"], &[], &["is read as a decimal"]), json!(["double", [1.234]]));
    assert_eq!(*load("a;b\nx;1.234", &[]).says(&["in two ways"]), json!([{"a": "x", "b": "1.234"}]));
}

#[test]
fn dates_become_iso_unless_their_order_is_in_doubt() {
    let doubt = ["line 2: [01/02/2024] in column [v] can be read in two ways"];
    assert_eq!(column(&["01/02/2024"], &[], &doubt), json!(["text", ["01/02/2024"]]));
    assert_eq!(column(&["01/02/2024"], &["--date-order", "mdy"], &[]), json!(["date", ["2024-01-02"]]));
    assert_eq!(column(&["01/02/2024", "13/2/2024"], &[], &[]), json!(["date", ["2024-02-01", "2024-02-13"]]));
    for (cell, iso) in [
        ("2024-03-05T10:00:00+01:00", "2024-03-05T10:00:00+01:00"),
        ("2024-03-05 10:00:00.123456", "2024-03-05T10:00:00.123456"),
        ("2024-03-05 10:00:00 +0100", "2024-03-05T09:00:00.000Z"),
        ("3/25/2024 1:05 PM", "2024-03-25T13:05:00.000Z"),
        ("05.03.2024 13:05", "2024-03-05T13:05:00.000Z"),
        ("2024/3/5", "2024-03-05"),
        ("March 5, 2024", "2024-03-05"),
        ("5-Mar-2024", "2024-03-05"),
    ] {
        assert_eq!(column(&[cell], &[], &[]), json!(["date", [iso]]));
    }
}

#[test]
fn bad_rows_are_rejected_by_the_line_that_they_start_on() {
    for end in ["\n", "\r\n", "\r"] {
        let file = "a,b\n\n1,\"x\ny\"\n\nz\n2,bad,row\n3,ok\n4,fine\n\n5,\"open\n6,lost".replace('\n', end);
        let loaded = load(file, &[]);
        let rows = loaded.says(&["line 6: the header on line 1 has 2 cells", "line 7: the header", "line 11: a quote"]);
        assert_eq!(*rows, json!([{"a": 1, "b": "x\ny"}, {"a": 3, "b": "ok"}, {"a": 4, "b": "fine"}]));
    }
    load(b"a,b\n1,caf\xE9", &[]).says(&["line 2: this is not UTF-8"]);
}

#[test]
fn headers_become_field_names() {
    let loaded = load(",No.,a,a\n0,1,2,3", &[]);
    let documents = loaded.says(&["[No.], is loaded as [No]", "[a], is loaded as [a_4]"]);
    assert_eq!(*documents, json!([{"column_1": 0, "No": 1, "a": 2, "a_4": 3}]));
    load("1,2\n3,4", &[]).stops_with("line 1: [1] looks like a value");
    assert_eq!(*load("x,y\n1,2\n3,4", &["--header-line", "2"]).says(&[]), json!([{"1": 3, "2": 4}]));
    assert_eq!(*load("name\nx; y\nz\n", &[]).says(&[]), json!([{"name": "x; y"}, {"name": "z"}]));
}

#[test]
fn an_existing_mapping_is_respected() {
    let mapping = json!({"dynamic": "strict", "properties": {
        "zip": {"type": "keyword"}, "day": {"type": "date", "format": "dd/MM/yyyy"},
        "box": {"properties": {"count": {"type": "long"}}},
    }});
    let server = Server::start(|state| state.mapping = Some(mapping.clone()));
    load_into(&server, &[b"zip,box.count\n1,1\n2,2.5"], &[]).stops_with("line 3: [2.5] would lose its fraction");
    let loaded = load_into(&server, &[b"zip,day,new\n12345,01/02/2024,1"], &[]);
    assert_eq!(*loaded.says(&[]), json!([{"zip": "12345", "day": "01/02/2024", "new": 1}]));
    assert_eq!(server.state.lock().mapping, Some(mapping));
}

#[test]
fn numbers_as_accounts_and_spreadsheets_write_them() {
    assert_eq!(column(&["(18.25)", "2.5-", "１２．５"], &[], &[]), json!(["double", [-18.25, -2.5, 12.5]]));
    assert_eq!(column(&["(1)", "(2)"], &[], &[]), json!(["text", ["(1)", "(2)"]]));
    assert_eq!(column(&["#DIV/0!", "3"], &[], &["is taken as no value"]), json!(["long", [null, 3]]));
}

#[test]
fn a_column_that_just_misses_a_type_says_why() {
    for cells in [["$", "1", "2"], ["about 5", "6", "7"], ["$1.50", "$2", "-$3"], ["5 kg", "7 kg", "9%"]] {
        let note = format!("line 2: [{}] in column [v] is not a plain number", cells[0]);
        assert_eq!(column(&cells, &[], &[&note]), json!(["text", cells]));
    }
    column(&["Dune", "1984", "Emma"], &[], &[]);
    load("day,n\n45356,45356\n45255,45255", &[]).says(&["[45356] in column [day] is loaded as a number"]);
    load("k,n\nTotal,1\nx,2\nTotal,3", &[]).says(&["line 4: the last row looks like a total"]);
}

#[test]
fn what_surrounds_a_table_is_left_out() {
    let expected = json!([{"a": "x", "b": 1, "c": 2, "d": 3}]);
    assert_eq!(*load("```csv\na,b,c,d\nx,1,2,3\n```\n", &[]).says(&[]), expected);
    assert_eq!(*load("Who,,What,\na,b,c,d\nx,1,2,3", &[]).says(&["line 1: skipped as a title"]), expected);
    assert_eq!(*load("a,b\nx\0,1", &[]).says(&[]), json!([{"a": "x\0", "b": 1}]));
}
