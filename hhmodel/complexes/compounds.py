"""What a hetero group is likely to be there for, by its code in the wwPDB's Chemical Component Dictionary."""

from typing import Literal

Role = Literal["metal", "cofactor", "nucleotide", "substrate", "additive", "phasing", "glycan", "nucleic", "other"]
NATURAL: tuple[Role, ...] = ("metal", "cofactor", "nucleotide", "substrate")  # what --ligands auto carries over

# Codes between two commas are forms or close analogues of one compound, which take the same site.
_FAMILIES: dict[Role, str] = {
    "metal": "MG CA MN MN3 FE FE2 CO 3CO NI 3NI CU CU1 ZN",
    "cofactor": """
        HEM HEC HEA HEB HEO HAS HDD DHE HDE SRM, NAD NAI NAP NDP NAJ NAH NDC NDA TAP, FAD FDA FAE 6FA, FMN FNR RBF,
        PLP PMP, TPP TDP, SAM SAH SFG MTA, COA ACO CAA COO COZ MLC SCA, GSH GDS GTS GTX GSF, B12 CNC COB, BTN DTB,
        FOL DHF THF THG FFO FON C2F, H4B HBI BIO, SF4 F3S, FES, FEO, CUA, CUZ, CLF, CFM CFN ICS, HCA, NFU FCO, OEX OEC,
        MGD 2MD MTE MSS MCN PCD, PQQ, F43, F42, COM, TP7, LPA, RET RTL REA 9CR, BLA BLV CYC PEB PUB, CLA CHL BCL BCB,
        PHO BPH BPB, U10 UQ1 UQ2, PQN MQ7, PL9, BCR, PID""",
    "nucleotide": """
        ATP ADP AMP ANP ACP APC AGS AN2 ADX DTP DAT, GTP GDP 5GP GNP GCP GSP G2P DGT DGI, CTP CDP C5P DCP DCM,
        UTP UDP U5P UMP DUT DUD DUP UPG GDU UD1 UD2 UGA, TTP TYD TMP, CMP, PCG 35G, C2E, A3P PAP PPS, IMP XMP, APR""",
    "substrate": """
        GLC BGC, GAL GLA, MAN BMA, XYP XYS, FRU, FUC FUL, SIA SLB, RIB RIP, G6P BG6 F6P, G1P, FBP FDP, R5P RP5 5RP, PRP,
        3PG 2PG PEP, 13P G3H G3P PGA, PYR, OAA, AKG OGA, ICT, FUM, POP PPV DPO, ADN, ADE, GUN HPA XAN, URA, URI, THM,
        GMP NOS, ORO, SKM S3P, FPP GPP IPE DMA, I3P 4IP IHP, SPD SPM PUT, PLM MYR OLA STE DAO, EST TES DHT STR,
        ALA, ARG, ASN, ASP, CYS, GLN, GLU, HIS, ILE, LEU, LYS, MET, PHE, PRO, SER, THR, TRP, TYR, VAL, ORN, CIR""",
    "additive": """
        SO4 SO3 PO4 PI 2HP NO3 NO2 CO3 BCT SCN AZI CAC NH4 NH3 NA K LI F CL OH O, ACT ACY FMT PPI CIT FLC TLA TAR
        SRT MLI MLA MLT SIN OXL BEZ, GOL EDO PGO PGR PDO BU1 BU2 BU3 HEZ MPD MRD XYL TRE SUC, PEG PGE PG4 PG0 PG5
        PG6 1PE 2PE 7PE P6G P33 PE4 PE5 PE8 12P 15P XPE ETX MXE, MOH EOH IPA TBU ACN CCN DIO DMS DMF IPH, TRS TAM
        BTB B3P MES EPE MPO PIN NHE CXS BCN IMD GLY, BME HED DTT DTU DTV TCE EDT URE GAI BEN, BOG BNG HTG LMT LMU
        DMU UMQ LDA C8E SDS CPS OLB OLC HTO F09, UNL UNK UNX""",
    "phasing": """
        BR IOD XE KR RB CS SR BA CD HG MMC EMC PB PBM PT AU AU3 AUC AG TL PD RU RH RH3 IR IR3 OS RE REO W TBR NCO Y1 YT3
        LA CE PR SM EU EU3 GD GD3 TB HO HO3 ER3 YB YBT LU U1 IUM I3C""",
    "glycan": "NAG NDG NGA A2G",
}
_KNOWN = {
    code: (role, family.split()[0])
    for role, families in _FAMILIES.items()
    for family in families.split(",")
    for code in family.split()
}
SUGARS = frozenset(("GLC", "GAL", "MAN", "XYP", "FRU", "FUC", "SIA", "RIB"))  # families that also make up glycans
WHY_NOT: dict[Role, str] = {
    "additive": "a buffer, salt or cryoprotectant",
    "phasing": "a heavy atom, as used for phasing",
    "glycan": "part of a glycan",
    "other": "not a known cofactor, metal, nucleotide or substrate; ask for it by name",
}


def role(code: str) -> Role:
    return _KNOWN[code][0] if code in _KNOWN else "other"


def family(code: str) -> str:
    """The first of the codes that can stand for this one."""
    return _KNOWN[code][1] if code in _KNOWN else code
