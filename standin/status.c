/* Statuses and warnings. */
#include "layer.h"
#include <stdarg.h>
#include <stdio.h>

struct OrtStatus {
    OrtErrorCode code;
    const char *message; /* follows in the same block */
};

static OrtStatus no_memory = {ORT_FAIL, "out of memory"};

OrtStatus *ort_no_memory(void) { return &no_memory; }

static OrtStatus *CreateStatus(OrtErrorCode code, const char *message) {
    size_t size = message ? strlen(message) + 1 : 1;
    OrtStatus *status = malloc(sizeof *status + size);
    if (!status) return &no_memory;
    *status = (OrtStatus){code, memcpy(status + 1, message ? message : "", size)};
    return status;
}

OrtStatus *ort_fail(OrtErrorCode code, const char *format, ...) {
    graft_error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    return CreateStatus(code, text.message);
}

OrtStatus *ort_adopt(graft_status status, const graft_error *error) {
    if (status == GRAFT_OK) return NULL;
    OrtErrorCode code = status == GRAFT_INVALID       ? ORT_INVALID_ARGUMENT
                        : status == GRAFT_UNSUPPORTED ? ORT_NOT_IMPLEMENTED
                        : status == GRAFT_IO          ? ORT_NO_SUCHFILE
                                                      : ORT_FAIL;
    return CreateStatus(code, error->message);
}

void ort_status_free(OrtStatus *status) {
    if (status != &no_memory) free(status);
}

static OrtErrorCode GetErrorCode(const OrtStatus *status) { return status ? status->code : ORT_OK; }
static const char *GetErrorMessage(const OrtStatus *status) {
    return status ? status->message : "";
}

void ort_warn(const ort_logger *logger, const char *format, ...) {
    if (logger->level > ORT_LOGGING_LEVEL_WARNING) return;
    graft_error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    if (logger->function)
        logger->function(logger->user, ORT_LOGGING_LEVEL_WARNING, "graft", "", "", text.message);
    else
        fprintf(stderr, "graft: warning: %s\n", text.message);
}

void ort_serve_status(OrtApi *api) {
    SERVE(CreateStatus);
    SERVE(GetErrorCode);
    SERVE(GetErrorMessage);
    api->ReleaseStatus = ort_status_free;
}
