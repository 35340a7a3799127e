//! From a mnemonic to the opcodes that it may stand for. MIR keeps the name that an operation had on the first GPU with
//! it, and later generations renamed many.

use gcn_tv_mir::{Dialect, Encoding, Generation, Opcode, Target};

/// Parts of newer names, each with the part of the older.
type Parts = &'static [(&'static str, &'static str)];

/// What is renamed in the mnemonics that start in one of these ways.
const RENAMINGS: &[(&[&str], Parts)] = &[
    (
        &["GLOBAL_", "FLAT_", "SCRATCH_", "BUFFER_", "TBUFFER_", "S_LOAD", "S_BUFFER_"],
        &[
            ("LOAD_TR8", "LOAD_TR"),
            ("LOAD_TR16", "LOAD_TR"),
            ("LOAD_U8", "LOAD_UBYTE"),
            ("LOAD_I8", "LOAD_SBYTE"),
            ("LOAD_U16", "LOAD_USHORT"),
            ("LOAD_I16", "LOAD_SSHORT"),
            ("STORE_B8", "STORE_BYTE"),
            ("STORE_B16", "STORE_SHORT"),
            ("D16_U8", "UBYTE_D16"),
            ("D16_I8", "SBYTE_D16"),
            ("D16_B16", "SHORT_D16"),
            ("D16_HI_U8", "UBYTE_D16_HI"),
            ("D16_HI_I8", "SBYTE_D16_HI"),
            ("D16_HI_B8", "BYTE_D16_HI"),
            ("D16_HI_B16", "SHORT_D16_HI"),
            ("D16_FORMAT", "FORMAT_D16"),
            ("D16_HI_FORMAT", "FORMAT_D16_HI"),
            ("_B32", "_DWORD"),
            ("_B64", "_DWORDX2"),
            ("_B96", "_DWORDX3"),
            ("_B128", "_DWORDX4"),
            ("_B256", "_DWORDX8"),
            ("_B512", "_DWORDX16"),
        ],
    ),
    (
        &["GLOBAL_ATOMIC", "FLAT_ATOMIC", "BUFFER_ATOMIC", "IMAGE_ATOMIC"],
        &[
            ("MIN_I", "SMIN_U"),
            ("MAX_I", "SMAX_U"),
            ("_MIN_U", "_UMIN_U"),
            ("_MAX_U", "_UMAX_U"),
            ("_NUM_", "_"),
            ("_MIN_F32", "_FMIN"),
            ("_MAX_F32", "_FMAX"),
            ("_FMIN_X2", "_MIN_F64"),
            ("_FMAX_X2", "_MAX_F64"),
            ("CMPSWAP_F32", "FCMPSWAP"),
            ("SUB_CLAMP", "CSUB"),
            ("_UINT", ""),
            ("SMIN_UNT", "SMIN"),
            ("SMAX_UNT", "SMAX"),
            ("_U32", ""),
            ("_B32", ""),
            ("_U64", "_X2"),
            ("_B64", "_X2"),
        ],
    ),
    (
        &["DS_"],
        &[
            ("DS_LOAD", "DS_READ"),
            ("DS_STOREXCHG", "DS_WRXCHG"),
            ("DS_STORE", "DS_WRITE"),
            ("_2ADDR_STRIDE64", "2ST64"),
            ("_2ADDR", "2"),
            ("_NUM_", "_"),
        ],
    ),
    (
        &["S_"],
        &[
            ("_NOT1", "N2"),
            ("_NOT0", "N1"),
            ("ADD_CO_CI", "ADDC"),
            ("SUB_CO_CI", "SUBB"),
            ("_CO_", "_"),
            ("_NC_", "_"),
            ("_NUM_", "_"),
            ("CTZ_I32", "FF1_I32"),
            ("CLZ_I32_U", "FLBIT_I32_B"),
            ("CLS_I32", "FLBIT_I32"),
            ("_PC_I64", "PC_B64"),
            ("CALL_I64", "CALL_B64"),
            ("WAIT_ALU", "WAITCNT_DEPCTR"),
            ("SET_INST_PREFETCH_DISTANCE", "INST_PREFETCH"),
        ],
    ),
    (
        &["V_MFMA"],
        &[
            ("_2B_", "_"),
            ("_4B_", "_"),
            ("_16B_", "_"),
            ("_BF16", "BF16_1K"),
            ("_F16", "F16"),
            ("_I8", "I8"),
            ("_XF32", "XF32"),
        ],
    ),
    (
        &["V_"],
        &[
            ("ADD_CO_CI", "ADDC"),
            ("SUB_CO_CI", "SUBB"),
            ("SUBREV_CO_CI", "SUBBREV"),
            ("ADDC_CO", "ADDC"),
            ("SUBB_CO", "SUBB"),
            ("SUBBREV_CO", "SUBBREV"),
            ("MAD_CO_", "MAD_"),
            ("_NC_", "_"),
            ("_NUM_", "_"),
            ("CLZ_I32_U32", "FFBH_U32"),
            ("CTZ_I32_B32", "FFBL_B32"),
            ("CLS_I32", "FFBH_I32"),
            ("CVT_NEAREST", "CVT_RPI"),
            ("CVT_FLOOR", "CVT_FLR"),
            ("PK_RTZ", "PKRTZ"),
            ("PK_NORM", "PKNORM"),
            ("DX9_ZERO", "LEGACY"),
            ("DOT2ACC", "DOT2C"),
            ("_T_F", "_TRU_F"),
            ("_LEGACY_F16", "_F16"),
            ("_LEGACY_U16", "_U16"),
            ("_LEGACY_I16", "_I16"),
            ("V_ADD_U32", "V_ADD_CO_U32"),
            ("V_SUB_U32", "V_SUB_CO_U32"),
            ("V_SUBREV_U32", "V_SUBREV_CO_U32"),
        ],
    ),
];

/// Operations that MIR splits by what the operands say: what it adds to the name.
const SPLITS: [&str; 13] =
    ["", "_gfx12", "_LDS", "_TFE", "_NORTN", "_IMM", "_M0", "_inreg", "_dpp8", "_gfx80", "_OP_SEL", "_D2", "_SADDR"];

/// Words of opcodes that only the compiler uses, each of which has a twin that is encoded alike.
const COMPILERS_OWN: [&str; 13] = [
    "term",
    "soft",
    "mode",
    "const",
    "exact",
    "ec",
    "mac",
    "return",
    "sideeffects",
    "indirect",
    "16bank",
    "TIED",
    "direct",
];

/// The names that the operation may have in MIR, the likeliest first.
fn operations(name: &str) -> Vec<String> {
    let mut names = vec![name.to_owned()];
    let groups = RENAMINGS.iter().filter(|(starts, _)| starts.iter().any(|start| name.starts_with(start)));
    for (new, old) in groups.flat_map(|group| group.1) {
        let renamed = names
            .iter()
            .filter_map(|name| name.rfind(new).map(|at| format!("{}{old}{}", &name[..at], &name[at + new.len()..])));
        names.extend(renamed.collect::<Vec<_>>());
    }
    let mut more = Vec::new();
    for name in &names {
        match name.rsplit_once('_') {
            Some((shape, "F8F6F4")) => {
                more.extend([8, 6, 4].iter().flat_map(|a| [8, 6, 4].map(|b| format!("{shape}_F8F6F4_f{a}_f{b}"))));
            }
            Some((shape, ty @ ("F32" | "F64"))) if name.starts_with("V_MFMA") => more.push(format!("{shape}{ty}")),
            _ if name.contains("_LOAD_") && !name.starts_with("BUFFER") => {
                more.push(name.replacen("_LOAD_", "_LOAD_LDS_", 1))
            }
            _ if name == "EXP" || name == "EXPORT" => {
                more.extend(["EXP", "EXP_DONE", "EXP_ROW", "EXP_ROW_DONE"].map(String::from))
            }
            _ => {}
        }
    }
    names.extend(more);
    names
}

/// The opcodes of the target that print with this mnemonic, the likeliest first.
pub(super) fn candidates(mnemonic: &str, target: Target) -> Vec<Opcode> {
    use Encoding::{Dpp, Dpp8, E32, E64, E64Dpp, Sdwa};
    let forms: [(&str, &[Encoding]); 6] = [
        ("_e64_dpp", &[E64Dpp]),
        ("_e32_dpp", &[Dpp]),
        ("_e32", &[E32]),
        ("_e64", &[E64]),
        ("_sdwa", &[Sdwa]),
        ("_dpp", &[Dpp, E64Dpp, Dpp8]),
    ];
    let form = forms.into_iter().find_map(|(suffix, encodings)| Some((mnemonic.strip_suffix(suffix)?, encodings)));
    let (name, encodings) = form.unwrap_or((mnemonic, &[]));
    let is_legacy = name.contains("_legacy_");
    let suits = |opcode: &Opcode| {
        let has_form = if encodings.is_empty() {
            !matches!(opcode.encoding, Sdwa | Dpp | E64Dpp | Dpp8)
        } else {
            encodings.contains(&opcode.encoding)
        };
        let is_own = opcode.name != "S_GETPC_B64_pseudo" && !COMPILERS_OWN.iter().any(|word| opcode.has_word(word));
        has_form
            && is_own
            && opcode.exists_on(target)
            && !matches!(opcode.encoding, Encoding::Pseudo | Encoding::Generic)
    };
    let mut opcodes = Vec::new();
    for operation in operations(&name.to_uppercase()) {
        for split in SPLITS {
            let mut rows: Vec<_> =
                Opcode::of_operation(&format!("{operation}{split}"), Dialect::default()).filter(suits).collect();
            // A generation's own variant has the plain mnemonic.
            let is_newer = |row: &Opcode| ["gfx9", "gfx11", "gfx12", "opsel"].iter().any(|word| row.has_word(word));
            let has_own_form = |row: &Opcode| {
                target.generation() >= Generation::Gfx11 && (row.has_word("t16") || row.has_word("fake16"))
            };
            rows.sort_by_key(|row| (!has_own_form(row), is_newer(row) == is_legacy));
            opcodes.extend(rows);
        }
    }
    opcodes
}
