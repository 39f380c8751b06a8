# crd.yaml is applied apart, and only where Koordinator is not installed.
resources:
  - rbac.yaml
  - controller.yaml
configMapGenerator: # a changed file restarts the controller
  - name: podmove-config # not "podmove": kustomize would rename the Lease in the Role too
    namespace: podmove
    files: [config.yaml]
images:
  - name: podmove-controller
    newName: podmove-controller # where you pushed it
    newTag: dev
