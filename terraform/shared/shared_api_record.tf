# Every target with a DNS service has this variable.

variable "api_record" {
  description = "A DNS name for the API, with the domain and the id of the existing zone that gets its record. It takes the place of `custom_endpoint`."
  type        = object({ name = string, zone = string, zone_id = optional(string) })
  default     = null

  validation {
    condition     = alltrue([for record in var.api_record[*] : record.zone_id != null && endswith(".${record.name}", ".${record.zone}")])
    error_message = "The record needs a zone_id, and a name within its zone."
  }

  validation {
    condition     = var.api_record == null || var.custom_endpoint == ""
    error_message = "Set only one of api_record and custom_endpoint."
  }
}
