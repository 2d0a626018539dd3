//! `community_id`: version 1 of the Community ID, a hash that is the same for both directions of a network flow.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha1::{Digest, Sha1};
use shoal_model::{Error, Result};
use shoal_script::Value;

use super::{Processor, as_text, wrong_type};
use crate::Document;
use crate::config::{Compiler, Config};

const ICMP: u8 = 1;
const ICMP_V6: u8 = 58;
const PROTOCOLS: [(&str, u8); 6] =
    [("icmp", ICMP), ("tcp", 6), ("udp", 17), ("ipv6-icmp", ICMP_V6), ("icmp_v6", ICMP_V6), ("sctp", 132)];
/// The types of ICMP message that ask and answer each other.
const ICMP_PAIRS: &[(u16, u16)] = &[(8, 0), (10, 9), (13, 14), (15, 16), (17, 18)];
const ICMP_V6_PAIRS: &[(u16, u16)] = &[(128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)];

/// The names of the fields. One that is not given is empty, which no field's name is.
struct Flow {
    addresses: [String; 2],
    ports: [String; 2],
    protocol_number: String,
    protocol_name: String,
    icmp_type: String,
    icmp_code: String,
}

enum Fault {
    /// What `ignore_missing` passes over.
    Missing(String),
    Bad(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Bad(error)
    }
}

fn bad(reason: String) -> Fault {
    Error::illegal_argument(reason).into()
}

fn number(document: &Document, field: &str) -> Result<Option<i64>> {
    let whole = |value: Value| match value {
        Value::Int(_) | Value::Long(_) => Ok(value.as_i64().unwrap_or_default()),
        _ => Err(wrong_type(field, &value, "java.lang.Integer")),
    };
    document.find_non_null(field).map(whole).transpose()
}

fn address(document: &Document, field: &str) -> Result<Vec<u8>, Fault> {
    let value = document.find_non_null(field).filter(|value| value.as_str() != Some(""));
    let value = value.ok_or_else(|| Fault::Missing(format!("ip address in the field [{field}] is null or empty")))?;
    let text = as_text(field, &value)?;
    match text.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => Ok(address.octets().into()),
        Ok(IpAddr::V6(address)) => Ok(address.octets().into()),
        Err(_) => Err(bad(format!("ip address [{text}] in the field [{field}] is not a valid ipv4/ipv6 address"))),
    }
}

fn port(document: &Document, field: &str) -> Result<u16, Fault> {
    let fault = |rule, is: &dyn std::fmt::Display| {
        format!("both source port and destination port {rule}, but port in the field path [{field}] is {is}")
    };
    let port = number(document, field)?.ok_or_else(|| Fault::Missing(fault("cannot be null", &"null")))?;
    port.try_into().map_err(|_| bad(fault("must be between 0 and 65535", &format_args!("[{port}]"))))
}

fn icmp_part(document: &Document, field: &str, part: &str) -> Result<u16, Fault> {
    let value =
        number(document, field)?.ok_or_else(|| Fault::Missing(format!("icmp message {part} cannot be null")))?;
    u8::try_from(value).map(u16::from).map_err(|_| bad(format!("invalid icmp message {part} [{value}]")))
}

impl Flow {
    fn protocol(&self, document: &Document) -> Result<u8, Fault> {
        if let Some(number) = number(document, &self.protocol_number)? {
            let known = PROTOCOLS.iter().map(|(_, known)| *known).find(|known| i64::from(*known) == number);
            return known.ok_or_else(|| bad(format!("unsupported iana protocol number [{number}]")));
        }
        let name = document.find_non_null(&self.protocol_name).ok_or_else(|| {
            Fault::Missing(format!(
                "cannot resolve protocol by neither iana protocol number field [{}] nor protocol name field [{}]",
                self.protocol_number, self.protocol_name
            ))
        })?;
        let name = as_text(&self.protocol_name, &name)?;
        let known = PROTOCOLS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|(_, number)| *number).ok_or_else(|| bad(format!("unsupported protocol [{name}]")))
    }

    /// What stands for the two ports, and whether the flow has two directions.
    fn ports(&self, document: &Document, protocol: u8) -> Result<([u16; 2], bool), Fault> {
        let pairs = match protocol {
            ICMP => ICMP_PAIRS,
            ICMP_V6 => ICMP_V6_PAIRS,
            _ => return Ok(([port(document, &self.ports[0])?, port(document, &self.ports[1])?], true)),
        };
        let kind = icmp_part(document, &self.icmp_type, "type")?;
        Ok(match pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|(one, _)| *one == kind) {
            Some((_, counterpart)) => ([kind, counterpart], true),
            None => ([kind, icmp_part(document, &self.icmp_code, "code")?], false),
        })
    }

    fn id(&self, document: &Document, seed: u16) -> Result<String, Fault> {
        let protocol = self.protocol(document)?;
        let (from, to) = (address(document, &self.addresses[0])?, address(document, &self.addresses[1])?);
        if from.len() != to.len() {
            return Err(bad("source ip and destination ip must have same format".into()));
        }
        let (ports, is_two_way) = self.ports(document, protocol)?;
        let mut ends = [(from, ports[0].to_be_bytes()), (to, ports[1].to_be_bytes())];
        if is_two_way {
            ends.sort();
        }
        let [(from, from_port), (to, to_port)] = ends;
        let bytes = [&seed.to_be_bytes()[..], &from, &to, &[protocol, 0], &from_port, &to_port].concat();
        Ok(format!("1:{}", BASE64_STANDARD.encode(Sha1::digest(bytes))))
    }
}

pub(super) fn community_id(config: &Config, _: &Compiler) -> Result<Processor> {
    let optional = |name| config.string_or(name, "");
    let flow = Flow {
        addresses: [config.string("source_ip_field")?, config.string("destination_ip_field")?],
        ports: [optional("source_port_field")?, optional("destination_port_field")?],
        protocol_number: optional("iana_protocol_number_field")?,
        protocol_name: optional("protocol_field")?,
        icmp_type: optional("icmp_type_field")?,
        icmp_code: optional("icmp_code_field")?,
    };
    let seed = u16::try_from(config.integer("seed")?.unwrap_or(0));
    let seed = seed.map_err(|_| config.refuse("seed", "seed must be between 0 and 65535"))?;
    let (target, ignores_missing) =
        (config.string_or("target_field", "community_id")?, config.flag("ignore_missing", false)?);
    Ok(Box::new(move |document| match flow.id(document, seed) {
        Ok(id) => document.set(&target, id.into()),
        Err(Fault::Missing(_)) if ignores_missing => Ok(()),
        Err(Fault::Missing(reason)) => Err(Error::illegal_argument(reason)),
        Err(Fault::Bad(error)) => Err(error),
    }))
}
