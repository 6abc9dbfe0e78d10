/* Planning, second stage: which nodes run, with which kernels, and which tensors share memory. */
#include "ir/edit.h"
#include "runtime/planner.h"

graft_entry *graft_entry_root(graft_entry *entry, size_t *offset) {
    graft_entry *root = entry;
    for (*offset = 0; root->parent; root = root->parent) *offset += root->offset;
    for (size_t rest = *offset; entry->parent;) { /* flattens the way, so that chains stay cheap */
        graft_entry *parent = entry->parent;
        size_t own = entry->offset;
        entry->parent = root;
        entry->offset = rest;
        rest -= own;
        entry = parent;
    }
    return root;
}

static graft_entry *input_of(const graft_planner *p, const graft_site *site, int index) {
    return graft_entry_of(p, graft_input(site->node, index));
}

static graft_entry *output_of(const graft_planner *p, const graft_site *site, int index) {
    return graft_entry_of(p, site->node->out[index]);
}

/* The memory of `host` must last as long as `guest`, which lies in it. */
static void extend_life(graft_entry *host, const graft_entry *guest) {
    host->last = GRAFT_MAX(host->last, guest->last);
    host->exported |= guest->exported;
}

static void join(graft_entry *guest, graft_entry *host, size_t offset) {
    guest->parent = host;
    guest->offset = offset;
}

static bool can_alias(const graft_planner *p, const graft_site *site, const graft_hint *h) {
    const graft_entry *in = input_of(p, site, h->input), *out = output_of(p, site, h->output);
    return h->kind == GRAFT_HINT_ALIAS && h->offset + out->bytes <= in->bytes &&
           ((uintptr_t)in->tensor.data + h->offset) % graft_dtype_alignment(out->tensor.dtype) == 0;
}

/* ---- Backwards: what is needed, and until when ---- */

static bool is_needed(const graft_planner *p, const graft_site *site) {
    for (int i = 0; i < site->call.n_out; i++) {
        const graft_entry *out = output_of(p, site, i);
        if (out && (out->read || out->exported)) return true;
    }
    return false;
}

static graft_status trace_back(graft_planner *p, graft_task *task, int position) {
    graft_site *site = &task->step->site;
    const graft_node *node = site->node;
    for (int i = 0; i < node->n_out; i++) {
        graft_entry *out = output_of(p, site, i);
        if (!out) continue;
        out->first = position;
        out->last = GRAFT_MAX(out->last, position);
    }
    task->runs = task->runs && is_needed(p, site) && !graft_site_is_idle(site);
    if (!task->runs) return GRAFT_OK;
    for (int i = 0; i < node->n_uses; i++) {
        if (!graft_use_reads_data(node->uses[i])) continue;
        graft_entry *in = graft_entry_of(p, node->uses[i]->value);
        in->read = true;
        in->last = GRAFT_MAX(in->last, position);
    }
    p->cx->node_name = node->name;
    if (p->cx->options->optimize && graft_site_prepare(site) != GRAFT_OK)
        return graft_blame(p->cx, node);
    for (const graft_hint *h = site->hints; h; h = h->next)
        if (can_alias(p, site, h))
            extend_life(input_of(p, site, h->input), output_of(p, site, h->output));
    return GRAFT_OK;
}

/* ---- Forwards: who lies where ---- */

/* The root that a step wrote, if `entry` is all of it. */
static graft_entry *whole_root(graft_entry *entry) {
    size_t offset;
    graft_entry *root = graft_entry_root(entry, &offset);
    return root->source == GRAFT_PLANNED && root->bytes == entry->bytes ? root : NULL;
}

static bool allows_in_place(const graft_site *site, int output, int input) {
    for (const graft_hint *h = site->hints; h; h = h->next)
        if (h->kind == GRAFT_HINT_IN_PLACE && h->output == output && h->input == input) return true;
    return false;
}

/* Safe if nothing in the input's memory is read later, and this node reads that memory, and writes
 * it, only in the way that its kernel allows. */
static void try_in_place(const graft_planner *p, const graft_site *site, const graft_hint *h,
                         int position) {
    graft_entry *out = output_of(p, site, h->output),
                *root = whole_root(input_of(p, site, h->input));
    if (out->parent || out->has_parts || !root || root->bytes != out->bytes || root->exported ||
        root->last > position)
        return;
    size_t offset;
    for (int i = 0; i < site->node->n_uses; i++) {
        if (!graft_use_reads_data(site->node->uses[i])) continue;
        graft_entry *in = graft_entry_of(p, site->node->uses[i]->value);
        if (graft_entry_root(in, &offset) == root &&
            (in->bytes != root->bytes || !allows_in_place(site, h->output, i)))
            return;
    }
    for (int i = 0; i < site->call.n_out; i++)
        if (output_of(p, site, i) && graft_entry_root(output_of(p, site, i), &offset) == root)
            return;
    join(out, root, 0);
    extend_life(root, out);
}

/* The bytes that the kernel no longer has to copy. */
static size_t try_place(const graft_planner *p, const graft_site *site, const graft_hint *h) {
    graft_entry *out = output_of(p, site, 0), *root = whole_root(input_of(p, site, h->input));
    if (out->parent || !root || root == out || h->offset + root->bytes > out->bytes) return 0;
    join(root, out, h->offset);
    extend_life(out, root);
    out->first = GRAFT_MIN(out->first, root->first);
    out->has_parts = true;
    return root->bytes;
}

static void share_memory(const graft_planner *p, graft_task *task, int position) {
    const graft_site *site = &task->step->site;
    size_t unwritten = 0;
    if (!site->hints) return;
    for (int i = 0; i < site->call.n_out; i++)
        if (output_of(p, site, i)) unwritten += output_of(p, site, i)->bytes;
    for (const graft_hint *h = site->hints; h; h = h->next) {
        graft_entry *out = output_of(p, site, h->output);
        if (out->parent || !can_alias(p, site, h)) continue;
        join(out, input_of(p, site, h->input), h->offset);
        unwritten -= out->bytes;
    }
    for (const graft_hint *h = site->hints; h; h = h->next)
        if (h->kind == GRAFT_HINT_PLACE) unwritten -= try_place(p, site, h);
    task->runs = unwritten > 0 || site->dynamic;
    for (const graft_hint *h = site->hints; h && task->runs; h = h->next)
        if (h->kind == GRAFT_HINT_IN_PLACE) try_in_place(p, site, h, position);
}

graft_status graft_plan_sharing(graft_planner *p) {
    for (graft_entry *e = p->entries; e; e = e->next)
        e->exported = p->schedule->last_use[e->value->id] >= p->segment->end;
    for (size_t t = p->tasks.len; t-- > 0;) GRAFT_TRY(trace_back(p, p->tasks.at[t], (int)t));
    for (size_t t = 0; t < p->tasks.len; t++)
        if (p->tasks.at[t]->runs) share_memory(p, p->tasks.at[t], (int)t);
    return GRAFT_OK;
}
