use super::*;

#[test]
fn each_opcode_has_its_role_on_any_gpu() {
    let cases = [
        ("S_ANDN2_B64_term", Role::Bitwise { function: Logic::AndNotSecond, bytes: 8 }),
        ("S_ORN1_SAVEEXEC_B32", Role::SaveExec { function: Logic::OrNotFirst, bytes: 4 }),
        ("S_CBRANCH_VCCNZ", Role::Branch(Branch::OnVcc { if_empty: false })),
        ("S_SETPC_B64_return", Role::Return(Exit::ToCaller)),
        ("S_MOVK_I32", Role::Plain),
        ("V_MOV_B32_e32", Role::VectorMove),
        ("V_MOV_B32_dpp", Role::VectorAlu),
        ("V_WRITELANE_B32", Role::OneLane),
        ("V_CMPS_EQ_F32_e64", Role::VectorAlu),
        ("SI_SPILL_WWM_AV32_SAVE", Role::Spill(SpillTo::Slot)),
        ("SI_SPILL_S1024_RESTORE", Role::Reload(SpillTo::Slot)),
        ("TENSOR_LOAD_TO_LDS", Role::Plain),
        ("SI_SPILL_S32_ELSEWHERE", Role::Unknown),
        ("S_CBRANCH_NEW", Role::Unknown),
    ];
    for (name, role) in cases {
        assert_eq!(Opcode::named(name).role, role, "{name}");
    }
}

#[test]
fn each_trait_is_on_the_opcodes_that_have_it() {
    let cases = [
        (
            Traits::PURE,
            "V_ADD_F32_e64 V_LSHL_B64_e64 S_LOAD_DWORDX3_IMM",
            "V_ADD_F32_dpp V_NEW_e32 S_MEMTIME S_MOV_B64_term",
        ),
        (
            Traits::LANE_MASK,
            "V_CMP_EQ_U32_e64 V_CMPX_EQ_U32_e32 V_ADDC_U32_e32 V_CMPS_EQ_F32_e32",
            "V_READLANE_B32",
        ),
        (
            Traits::TIED,
            "V_FMAC_F32_e32 BUFFER_ATOMIC_ADD_OFFEN_RTN V_ADD_U64_dpp",
            "V_FMA_F32_e64 S_CMOV_B32 S_CVT_HI_F32_F16",
        ),
        (
            Traits::TAKES_AGPRS,
            "V_MFMA_F32_16X16X8XF32_e64 V_SMFMAC_F32_16X16X32_F16_e64 V_ACCVGPR_MOV_B32",
            "V_NOT_B32_e32",
        ),
        (Traits::MEMORY, "DS_READ_B32_gfx9 IMAGE_SAMPLE_V4_V2 S_LOAD_DWORD_IMM", "S_NOP V_NOT_B32_e32"),
        (Traits::SIDE_EFFECTS, "S_BARRIER S_NEW V_NEW_e32 SI_CALL", "GLOBAL_LOAD_DWORD V_NOT_B32_e32 COPY"),
    ];
    for (traits, with, without) in cases {
        for name in with.split(' ').chain(without.split(' ')) {
            let expected = with.split(' ').any(|it| it == name);
            assert_eq!(Opcode::named(name).traits.contains(traits), expected, "{traits:?} of {name}");
        }
    }
}

#[test]
fn a_form_is_the_part_of_a_name_that_a_pass_may_change() {
    let cases = [
        ("V_MFMA_F32_4X4X1F32_mac_vgprcd_e64", "_mac_vgprcd"),
        ("BUFFER_LOAD_DWORD_OFFEN", "_OFFEN"),
        ("SCRATCH_LOAD_SHORT_D16_SADDR_t16", "_SADDR"),
        ("S_XOR_B32_term", "_term"),
        ("V_MAC_F32_e32", ""),
    ];
    for (name, form) in cases {
        assert_eq!(&name[Opcode::named(name).form()], form);
    }
}
