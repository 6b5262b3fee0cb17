// A tool, for $NVTX_INJECTION64_PATH, that prints each range on stderr as it closes.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static _Thread_local nvtxEventAttributes_t open_ranges[8];
static _Thread_local int depth;

static nvtxDomainHandle_t create_domain(const char *name) { return (nvtxDomainHandle_t)name; }

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range) {
  (void)domain;
  open_ranges[depth] = *range;
  return depth++;
}

static int pop(nvtxDomainHandle_t domain) {
  const nvtxEventAttributes_t *range = &open_ranges[--depth];
  fprintf(stderr, "range|%s|%s|%u\n", (const char *)domain, range->message.ascii,
          (unsigned)range->payload.ullValue);
  return depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
