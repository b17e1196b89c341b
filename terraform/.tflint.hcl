plugin "terraform" {
  enabled = true
  preset  = "all"
}

# The variables and outputs that all targets share are in files of their own.
rule "terraform_standard_module_structure" {
  enabled = false
}
