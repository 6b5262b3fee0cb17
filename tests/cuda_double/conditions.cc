// Conditional nodes, and a stand-in for the kernels that test conditions. Those cannot look at
// data, so CudaDouble::Decide says what they find; the rest of ir/abi.h they follow.
#include "tests/cuda_double/state.h"

extern "C" {
#include "engine/ir/abi.h"
}

namespace test::fake {
namespace {

bool IsNamed(const Op &op, const char *prefix) { return op.symbol.rfind(prefix, 0) == 0; }

bool SetsHandle(const Op &op) {
  return IsNamed(op, "heddle_setter_") || IsNamed(op, "heddle_count_") ||
         IsNamed(op, "heddle_follower_");
}

const uint64_t *SetterArguments(const Op &op) {
  return op.arguments.data() + op.arguments.size() - HD_SETTER_ARG_COUNT;
}

template <typename T>
T *At(uint64_t address, Allocation::Kind kind) {
  const Allocation *memory = AllocationAt(address);
  Require(memory && memory->kind == kind, cudaErrorIllegalAddress,
          "a test's argument points to the wrong kind of memory");
  return memory->At<T>(address);
}

Condition &FindCondition(cudaGraphConditionalHandle handle) {
  return Find<Condition>(reinterpret_cast<void *>(handle));  // NOLINT(performance-no-int-to-ptr)
}

// By default a test never holds twice running, so a loop has at most two rounds.
bool Decide(uint64_t test) {
  Conditions &conditions = state().conditions;
  if (conditions.decide) return conditions.decide();
  bool &held = conditions.held[test];
  return held = !held && conditions.random() % 4;
}

// A yes comes at once, which orders nothing; a no only when the host asks after the stream.
void Report(Op &op) {
  if (state().hardware.has_flags && AllocationAt(op.arguments.back())->gpu == op.gpu) return;
  auto *word = At<uint32_t>(op.arguments.back(), Allocation::kPinned);
  if (*word != HD_UNDECIDED) Complain("the predicate before this one was not taken");
  op.holds = Decide(op.arguments.back());
  if (op.holds)
    *word = HD_DECIDED_YES;
  else
    op.effect = [word] { *word = HD_DECIDED_NO; };
}

bool CountRound(Op &op) {
  const uint64_t *args = SetterArguments(op);
  uint64_t &done = *At<uint64_t>(args[HD_SETTER_COUNT], Allocation::kDevice);
  uint64_t &overrun = *At<uint64_t>(args[HD_SETTER_OVERRUN], Allocation::kDevice);
  auto *report = At<uint32_t>(args[HD_SETTER_REPORT], Allocation::kPinned);
  op.touches.push_back({args[HD_SETTER_COUNT], args[HD_SETTER_COUNT] + sizeof done, true});
  op.touches.push_back({args[HD_SETTER_OVERRUN], args[HD_SETTER_OVERRUN] + sizeof overrun, true});
  done = args[HD_SETTER_IS_NEXT] ? done + 1 : 0;
  if (!op.holds || overrun) return false;
  if (done < args[HD_SETTER_ROUNDS]) return true;
  if ((overrun = args[HD_SETTER_BLOCK])) op.effect = [report, overrun] { *report = overrun; };
  return false;
}

void Setter(Op &op) {
  const uint64_t *args = SetterArguments(op);
  Condition &condition = FindCondition(args[HD_SETTER_HANDLE]);
  op.holds =
      IsNamed(op, "heddle_count_") || Decide(args[HD_SETTER_HANDLE] + args[HD_SETTER_IS_NEXT]);
  condition.value = args[HD_SETTER_COUNT] ? CountRound(op) : op.holds;
  if (condition.setter != kNoOp) Complain("a condition is set twice before it is used");
  condition.setter = state().history.size();
}

// As in the programming guide's requirements for the body of a conditional node.
void CheckBodyNode(const Node &node, const Context &context) {
  const Work &work = node.work;
  Require(!work.waits && !work.records, cudaErrorInvalidValue, "a body holds an event node");
  Require(!work.is_host_function, cudaErrorInvalidValue, "a body holds a host node");
  Require(!node.context || node.context == &context, cudaErrorInvalidValue,
          "a body holds work of another context");
  if (work.is_early && state().conditions.refuses_early_launches)
    throw Refusal{cudaErrorNotSupported};
  for (const Object *needed : work.needs) {
    const auto *memory = dynamic_cast<const Allocation *>(needed);
    if (!memory || work.op.kind != Op::kCopy) continue;
    Require(memory->kind != Allocation::kManaged, cudaErrorInvalidValue,
            "a body copies managed memory");
    Require(memory->gpu == kHost || memory->gpu == context.gpu ||
                state().peers.count({context.gpu, memory->gpu}),
            cudaErrorInvalidValue, "a body copies memory that its GPU cannot reach");
  }
}

}  // namespace

void RunTest(Op &op, bool is_in_graph) {
  if (IsNamed(op, "heddle_condition_")) Report(op);
  if (!SetsHandle(op)) return;
  Require(is_in_graph, cudaErrorIllegalState, "a condition is set outside a graph");
  Setter(op);
}

bool TakeCondition(Condition &condition, OpId start) {
  OpId setter = std::exchange(condition.setter, kNoOp);
  if (setter != kNoOp && state().history.HappensBefore(setter, start)) return condition.value;
  Complain("a conditional node does not follow the kernel that sets its condition");
  return false;
}

void CheckConditionals(const Graph &graph) {
  for (const Condition *condition : graph.conditions)
    Require(condition->is_used, cudaErrorInvalidValue, "a condition has no node");
  for (const Node *node : graph.nodes) {
    for (const Graph *body : node->bodies) {
      Require(!body->is_being_captured, cudaErrorIllegalState, "a body is still being captured");
      if (body->nodes.empty()) Complain("a body is empty");
      for (const Node *inner : body->nodes) CheckBodyNode(*inner, *node->context);
      CheckConditionals(*body);
    }
  }
}

cudaError_t cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle *out, cudaGraph_t handle,
                                             unsigned, unsigned flags) {
  Require(!flags, cudaErrorNotSupported, "the double has no default values");
  Graph &graph = Find<Graph>(handle);
  Condition &condition = Make<Condition>();
  condition.graph = &graph;
  condition.context = &CurrentContext();
  graph.conditions.push_back(&condition);
  *out = reinterpret_cast<uintptr_t>(&condition);
  return cudaSuccess;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t *out, cudaGraph_t handle, const cudaGraphNode_t *preds,
                             const cudaGraphEdgeData *edges, size_t count,
                             cudaGraphNodeParams *params) {
  Require(params->type == cudaGraphNodeTypeConditional && !edges, cudaErrorNotSupported,
          "the double adds only conditional nodes this way");
  Graph &graph = Find<Graph>(handle);
  cudaConditionalNodeParams &given = params->conditional;
  Condition &condition = FindCondition(given.handle);
  Require(!condition.is_used && condition.graph == &graph && condition.context == &CurrentContext(),
          cudaErrorInvalidValue, "the condition has a node, or is another graph's or context's");
  Require(given.size == 1 || (given.size == 2 && given.type == cudaGraphCondTypeIf),
          cudaErrorInvalidValue, "the node cannot have that many bodies");
  Node &node = AddNode(graph, FindNodes(graph, preds, count), {});
  node.context = condition.context;
  node.condition = &condition;
  node.is_loop = given.type == cudaGraphCondTypeWhile;
  condition.is_used = true;
  for (unsigned i = 0; i < given.size; i++) {
    node.bodies.push_back(&Make<Graph>());
    node.bodies[i]->parent = &graph;
    Give(*node.bodies[i], &node.body_handles[i]);
  }
  given.phGraph_out = node.body_handles;
  Give(node, out);
  return cudaSuccess;
}

}  // namespace test::fake
