// A PTX instruction, decoded: no names are left in it, only registers and numbers.
#ifndef HD_PTX_INSTRUCTION_H
#define HD_PTX_INSTRUCTION_H

#include "engine/ptx/parser.h"

// ---- Addresses

// Decoded code has addresses of its own, whose upper bits name a *region*. An allocation or a
// variable starts in the middle of one, so that a pointer which leaves it reaches no other. An
// address in shared, local or parameter memory is the low 32 bits of the generic one.
enum { HD_REGION_BITS = 40 };
enum {
  HD_REGION_NULL,
  HD_REGION_SHARED,
  HD_REGION_LOCAL,
  HD_REGION_PARAM,
  HD_REGION_CODE,   // A function's offset is its id among its module's items.
  HD_REGION_GRID,   // The workspace of a cooperative launch.
  HD_FIRST_REGION,  // Of global and constant memory.
};

static inline uint64_t hd_region_address(uint64_t region) {
  return region << HD_REGION_BITS |
         (region >= HD_FIRST_REGION ? UINT64_C(1) << (HD_REGION_BITS - 1) : 0);
}

// Variables in shared memory start here, as on a GPU. What comes before is for NVIDIA's libraries.
enum { HD_RESERVED_SHARED_BYTES = 1024 };

// ---- Types

typedef enum {
  HD_PTX_BITS,
  HD_PTX_UNSIGNED,
  HD_PTX_SIGNED,
  HD_PTX_FLOAT,
  HD_PTX_BFLOAT,
  HD_PTX_PREDICATE
} hd_ptx_type_kind;

typedef struct {
  uint8_t kind;
  uint8_t bits;  // 1 for a predicate, and 0 where there is no type.
  bool is_pair;  // Two of them in 32 bits, as in .f16x2.
} hd_ptx_type;

static inline bool hd_ptx_is_real(hd_ptx_type type) {
  return type.kind == HD_PTX_FLOAT || type.kind == HD_PTX_BFLOAT;
}
static inline uint32_t hd_ptx_type_bits(hd_ptx_type type) {
  return (uint32_t)type.bits << type.is_pair;
}

// The low bits of `value`, extended as the type's sign says.
static inline uint64_t hd_ptx_extend(hd_ptx_type type, uint64_t value) {
  uint32_t spare = (64 - hd_ptx_type_bits(type)) % 64;
  return type.kind == HD_PTX_SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
                                    : value << spare >> spare;
}

// ---- Opcodes and modifiers

// clang-format off
typedef enum {
  // These only compute; see evaluate.h.
  HD_PTX_MOV, HD_PTX_PACK, HD_PTX_UNPACK, HD_PTX_CVT, HD_PTX_CVTA, HD_PTX_ISSPACEP,
  HD_PTX_ADD, HD_PTX_SUB, HD_PTX_MUL, HD_PTX_MAD, HD_PTX_MUL24, HD_PTX_MAD24, HD_PTX_SAD,
  HD_PTX_DIV, HD_PTX_REM, HD_PTX_ABS, HD_PTX_NEG, HD_PTX_MIN, HD_PTX_MAX, HD_PTX_DP4A, HD_PTX_DP2A,
  HD_PTX_POPC, HD_PTX_CLZ, HD_PTX_BFIND, HD_PTX_FNS, HD_PTX_BREV, HD_PTX_BFE, HD_PTX_BFI,
  HD_PTX_BMSK, HD_PTX_SZEXT, HD_PTX_AND, HD_PTX_OR, HD_PTX_XOR, HD_PTX_NOT, HD_PTX_CNOT,
  HD_PTX_LOP3, HD_PTX_SHF, HD_PTX_SHL, HD_PTX_SHR, HD_PTX_PRMT,
  HD_PTX_RCP, HD_PTX_SQRT, HD_PTX_RSQRT, HD_PTX_SIN, HD_PTX_COS, HD_PTX_LG2, HD_PTX_EX2,
  HD_PTX_TANH, HD_PTX_TESTP, HD_PTX_COPYSIGN, HD_PTX_SET, HD_PTX_SETP, HD_PTX_SELP, HD_PTX_SLCT,
  // Memory. Source 0 is the address.
  HD_PTX_LD, HD_PTX_ST, HD_PTX_ATOM, HD_PTX_COPY_ASYNC, HD_PTX_FENCE,
  HD_PTX_MAPA, HD_PTX_GETCTARANK, HD_PTX_SPECIAL, HD_PTX_ACTIVEMASK, HD_PTX_NOTHING,
  // These wait for the lanes that their last source names.
  HD_PTX_SHFL, HD_PTX_VOTE, HD_PTX_MATCH, HD_PTX_REDUX, HD_PTX_ELECT, HD_PTX_SYNCWARP,
  HD_PTX_BARRIER, HD_PTX_CLUSTER_BARRIER, HD_PTX_SLEEP,
  HD_PTX_BRA, HD_PTX_BRX, HD_PTX_CALL, HD_PTX_RET, HD_PTX_EXIT, HD_PTX_TRAP,
} hd_ptx_op;

// An instruction may have any of these, as bits...
typedef enum {
  HD_DOT_FTZ, HD_DOT_SAT, HD_DOT_SATFINITE, HD_DOT_RELU, HD_DOT_APPROX, HD_DOT_FULL, HD_DOT_CC,
  HD_DOT_NAN, HD_DOT_XORSIGN, HD_DOT_ABS, HD_DOT_SHIFTAMT, HD_DOT_CLAMP, HD_DOT_TO, HD_DOT_ARRIVE,
  HD_DOT_STRONG,  // .volatile, .relaxed, .acquire and the like: it may see other threads' work.
  HD_DOT_RELEASE,
  HD_DOT_INTEGRAL,  // Its rounding is to an integer.
  HD_DOT_CARRY_IN,  // addc, subc or madc.
} hd_ptx_flag;

// ...one of each of these...
typedef enum { HD_NEAREST, HD_TOWARDS_ZERO, HD_DOWN, HD_UP } hd_ptx_rounding;
typedef enum { HD_GENERIC, HD_GLOBAL, HD_CONST, HD_SHARED, HD_LOCAL, HD_PARAM, HD_CLUSTER } hd_ptx_space;

// ...and up to two of these.
typedef enum {
  HD_NO_MODE,
  HD_DOT_EQ, HD_DOT_NE, HD_DOT_LT, HD_DOT_LE, HD_DOT_GT, HD_DOT_GE, HD_DOT_LO, HD_DOT_LS, HD_DOT_HI,
  HD_DOT_HS, HD_DOT_EQU, HD_DOT_NEU, HD_DOT_LTU, HD_DOT_LEU, HD_DOT_GTU, HD_DOT_GEU, HD_DOT_NUM,
  HD_DOT_UNORDERED, HD_DOT_WIDE, HD_DOT_L, HD_DOT_R,
  HD_DOT_AND, HD_DOT_OR, HD_DOT_XOR, HD_DOT_ADD, HD_DOT_MIN, HD_DOT_MAX, HD_DOT_INC, HD_DOT_DEC,
  HD_DOT_EXCH, HD_DOT_CAS, HD_DOT_POPC,
  HD_DOT_F4E, HD_DOT_B4E, HD_DOT_RC8, HD_DOT_ECL, HD_DOT_ECR, HD_DOT_RC16,
  HD_DOT_FINITE, HD_DOT_INFINITE, HD_DOT_NUMBER, HD_DOT_NOTANUMBER, HD_DOT_NORMAL, HD_DOT_SUBNORMAL,
  HD_DOT_UP, HD_DOT_DOWN, HD_DOT_BFLY, HD_DOT_IDX, HD_DOT_ALL, HD_DOT_ANY, HD_DOT_UNI, HD_DOT_BALLOT,
} hd_ptx_mode;

// Those up to HD_NCLUSTERID have three axes.
typedef enum {
  HD_TID, HD_NTID, HD_CTAID, HD_NCTAID, HD_CLUSTER_CTAID, HD_CLUSTER_NCTAID, HD_CLUSTERID,
  HD_NCLUSTERID, HD_CLUSTER_CTARANK, HD_CLUSTER_NCTARANK, HD_IS_EXPLICIT_CLUSTER,
  HD_LANEID, HD_WARPID, HD_NWARPID, HD_SMID, HD_NSMID, HD_GRIDID,
  HD_LANEMASK_EQ, HD_LANEMASK_LT, HD_LANEMASK_LE, HD_LANEMASK_GT, HD_LANEMASK_GE,
  HD_CLOCK, HD_CLOCK_HI, HD_WORKSPACE_HI, HD_WORKSPACE_LO,
  HD_DYNAMIC_SMEM_SIZE, HD_TOTAL_SMEM_SIZE, HD_RESERVED_SMEM,
} hd_ptx_special;
// clang-format on

// ---- Instructions

// The first registers of a kernel.
enum {
  HD_ALWAYS,  // A predicate that holds.
  HD_CARRY,   // The predicate that add.cc sets.
  HD_FRAME,   // Where the running function's frame starts in local memory.
  HD_SINK,    // For results that are not wanted.
  HD_FIRST_REGISTER
};

typedef struct {
  uint32_t id;      // Of a register; HD_NONE for a constant.
  uint8_t bits;     // The register's, or those that the instruction reads of a constant.
  bool is_negated;  // A predicate's `!`.
  uint64_t value;
} hd_ptx_value;

enum { HD_MOST_RESULTS = 4, HD_MOST_SOURCES = 5 };

typedef struct {
  hd_ptx_op op;
  hd_ptx_type type, source_type;  // The second is the first, unless it names two.
  uint32_t flags;
  hd_ptx_rounding rounding;
  hd_ptx_space space;
  hd_ptx_mode mode, second_mode;
  uint8_t length;  // Of a vector; else 1.
  uint8_t result_count, source_count;
  hd_ptx_value guard, results[HD_MOST_RESULTS], sources[HD_MOST_SOURCES];
  uint64_t offsets[2];  // Added to the addresses in the first two sources.
  // For bra an instruction, for brx a list of targets, for call a call, and for HD_PTX_SPECIAL
  // three times an hd_ptx_special plus its axis.
  uint32_t target;
  // Of the ones that a warp's lanes wait at, the lowest is run first. An instruction ranks below
  // all that it leads to, but for the next round of a loop and a function that it calls. So lanes
  // reconverge where their paths meet.
  uint32_t rank;
  bool starts_basic_block;
  const hd_ptx_token *token;  // Its opcode.
} hd_ptx_instruction;

static inline bool hd_ptx_with(const hd_ptx_instruction *instruction, hd_ptx_flag flag) {
  return instruction->flags >> flag & 1;
}

static inline bool hd_ptx_only_computes(hd_ptx_op op) { return op < HD_PTX_LD; }
static inline bool hd_ptx_jumps(hd_ptx_op op) { return op >= HD_PTX_BRA; }

// The bytes that one lane's load, store or atomic touches.
static inline uint32_t hd_ptx_access_bytes(const hd_ptx_instruction *instruction) {
  return hd_ptx_type_bits(instruction->type) / 8 * instruction->length;
}

#endif
