"""The targets that are patched in place: trees and installations."""
